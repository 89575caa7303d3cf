// The method: times and checks one benchmark at one size.
#pragma once

#include <optional>
#include <string>

#include "trial.hpp"

namespace bench {

struct Comparison {
  double rival_seconds;
  double rival_host_seconds;
  double ratio;  // the rival's time over Ferry's: the median of the pairs of batches
};

// The same on every rank. Times are per call, or per message of a ping-pong or stream.
struct Result {
  const Series* series = nullptr;
  size_t bytes = 0;
  int iterations = 0;                                 // in each of Ferry's batches
  double seconds = 0;                                 // the median batch, by its slowest rank
  double min_seconds = 0, max_seconds = 0;            // over ranks and batches
  double host_seconds = 0;                            // that queueing takes on the slowest rank
  double algorithm_bandwidth = 0, bus_bandwidth = 0;  // bytes a second
  std::optional<double> message_rate;
  std::string transport;
  const char* algorithm = nullptr;  // of a collective
  std::optional<Comparison> comparison;
  std::optional<Overlap> overlap, mpi_overlap;
  std::map<int, double> tail;  // seconds, by percentile
  bool is_rooted = false;
  std::string wrong;  // what a check found, if anything
};

// Holds one benchmark's buffers across its sizes. All of it is collective.
class Meter {
 public:
  Meter(const Job& job, const Options& options, const Series& series, const Source& source);

  Result measure(size_t count) const;

 private:
  Result time(const Trial& ferry, const std::optional<Trial>& rival) const;
  std::string check(const Trial& ferry, const std::optional<Trial>& rival) const;

  const Job& job_;
  const Options& options_;
  const Series& series_;
  Buffers buffers_;
  Buffers ordinary_buffers_;  // for Rival::malloc
};

}  // namespace bench
