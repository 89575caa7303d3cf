// One library's calls of one benchmark at one size, on given buffers: timing and checking them.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "catalog.hpp"

namespace bench {

// Collective. Large enough for every size of each series.
Buffers make_buffers(const Job& job, const Options& options, std::span<const Series> selection,
                     const Source& source);

struct Overlap {
  double overall_seconds, compute_seconds;
  double percent;  // of the call's own time that the computation hides
};

// All of it is collective.
class Trial {
 public:
  struct Batch {
    double own_seconds, slowest_seconds;  // per call
    double host_seconds;                  // until this rank's call had returned
    uint64_t paths;                       // that this rank used
  };

  Trial(const Benchmark& benchmark, const Case& c, Library library, const Buffers& buffers)
      : case_(c),
        workload_(benchmark.make(c)),
        library_(library),
        buffers_(buffers),
        rewrites_(!c.options.reuse && !benchmark.is(is_non_blocking)) {}

  Accounting accounting() const { return workload_->accounting(); }
  // For a batch. Also warms up.
  int choose_calls() const;
  Batch time_batch(int calls) const;
  // Of a non-blocking collective, with a computation of that length in each call.
  Overlap time_overlap(int calls, double seconds) const;
  // For each of the percentiles that are asked for, the time of a single call on the slowest rank.
  std::map<int, double> time_tail(int calls) const;
  // What is wrong with the results, if anything; the same on every rank.
  std::string check() const;

 private:
  Operands operands(Handling handling) const {
    return {buffers_, handling, library_ == Library::mpi};
  }
  Operands timed_operands() const {
    return operands({.rewrite_input = rewrites_, .read_output = case_.options.read_output});
  }
  const Queue* queue() const { return library_ != Library::mpi ? case_.job.queue() : nullptr; }
  // Gives what makes the calls, or queues them.
  std::function<void()> prepare(const Operands& view, int calls, int first_root) const;
  void synchronize() const;
  std::string check_call(int round) const;

  Case case_;
  std::unique_ptr<Workload> workload_;
  Library library_;
  const Buffers& buffers_;
  bool rewrites_;  // its input before each call
};

double median(std::vector<double> values);

}  // namespace bench
