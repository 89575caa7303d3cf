// The command line.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "elements.hpp"

namespace bench {

enum class Format { table, csv, json };
enum class Memory { host, device };

struct Options {
  std::string reply;  // to --help or --version, in place of a run

  std::vector<std::string> benchmarks;
  std::vector<size_t> sizes;
  const Type* type = nullptr;  // null leaves the choice to each benchmark
  const Operator* op = nullptr;
  std::array<Memory, 2> sides = {Memory::host, Memory::host};
  std::optional<int> window;

  std::optional<int> iterations;
  int warmup = 0;
  int batches = 7;
  bool reuse = false;
  bool vs_mpi = false;
  bool check = false;

  Format format = Format::table;
  bool full = false;
  std::optional<double> min_bytes_per_second;
  std::optional<double> max_seconds;

  // The lower half of the ranks is one side, the upper half the other.
  Memory memory_of(int rank, int ranks) const { return sides[2 * rank < ranks ? 0 : 1]; }
  bool uses_device() const { return sides[0] == Memory::device || sides[1] == Memory::device; }
};

// Needs neither MPI nor Ferry to be started. Throws UsageError.
Options parse_options(int argc, char** argv);

}  // namespace bench
