// The benchmarks, and which of them a command line asks for.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "workload.hpp"

namespace bench {

enum Trait : unsigned {
  reduces = 1U << 0,
  has_no_size = 1U << 1,
  has_offsets = 1U << 2,
  needs_two_ranks = 1U << 3,
  needs_pairs = 1U << 4,
  is_device_reference = 1U << 5,  // calls neither library
  is_training = 1U << 6,          // on host buffers
  is_resnet50 = 1U << 7,          // has its own size, type and operator
  is_in_nccl = 1U << 8,
  has_blocks = 1U << 9,  // a buffer has one for each rank
  is_left_out_of_all = 1U << 10,
  is_non_blocking = 1U << 11,
  has_pair_counts = 1U << 12,  // so no size is known to all ranks
};

struct Benchmark {
  const char* name;
  unsigned traits;
  std::function<std::unique_ptr<Workload>(const Case&)> make;
  std::vector<std::string> aliases = {};

  bool is(Trait trait) const { return traits & trait; }
};

// A benchmark over its sizes.
struct Series {
  const Benchmark& benchmark;
  const Type& type;
  const Operator* op;  // null unless it reduces
  std::vector<size_t> counts;
  Rival rival;
};

// In any of its spellings. Null if there is none.
const Benchmark* benchmark_named(const std::string& name);
std::vector<std::string> benchmark_list();
std::string benchmark_names();  // for messages

// Throws UsageError for what this job cannot run; under `all`, skips it with a note instead.
std::vector<Series> select_series(const Job& job, const Options& options);

}  // namespace bench
