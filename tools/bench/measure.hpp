// The method: times and checks one benchmark at one size.
#pragma once

#include <optional>
#include <string>

#include "catalog.hpp"

namespace bench {

struct Comparison {
  double mpi_seconds;
  double ratio;  // MPI's time over Ferry's: the median of the pairs of batches
};

// The same on every rank. Times are per call, or per message of a ping-pong or stream.
struct Result {
  const Series* series = nullptr;
  size_t bytes = 0;
  int iterations = 0;                                 // in each of Ferry's batches
  double seconds = 0;                                 // the median batch, by its slowest rank
  double min_seconds = 0, max_seconds = 0;            // over ranks and batches
  double algorithm_bandwidth = 0, bus_bandwidth = 0;  // bytes a second
  std::optional<double> message_rate;
  std::string transport;
  std::optional<Comparison> comparison;
  std::string wrong;  // what a check found, if anything
};

// Holds one benchmark's buffers across its sizes. All of it is collective.
class Meter {
 public:
  // device is null on a rank with host buffers.
  Meter(const Job& job, const Options& options, const Series& series, const Device* device,
        bool mpi_is_staged);

  Result measure(size_t count) const;

 private:
  struct Batch {
    double own_seconds, slowest_seconds;  // per call
    uint64_t paths;                       // that this rank used
  };

  Case case_of(size_t count) const;
  Operands operands(Library library, bool rewrite) const;
  void synchronize(Library library) const;
  Batch time_batch(Workload& workload, Library library, int calls) const;
  int choose_calls(Workload& workload, Library library) const;
  Result time(Workload& workload) const;
  std::string check(const Case& c, Workload& workload) const;
  std::string check_call(const Case& c, Workload& workload, Library library, int round) const;

  const Job& job_;
  const Options& options_;
  const Series& series_;
  bool mpi_is_staged_;
  Buffers buffers_;
};

}  // namespace bench
