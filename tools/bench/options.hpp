// The command line.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "elements.hpp"

namespace bench {

enum class Format { table, csv, json, nccl_tests };
enum class Memory { host, device, alloc };  // alloc: from ferry_alloc
// What Ferry's batches alternate with. malloc: Ferry itself, on ordinary memory.
enum class Rival { none, mpi, malloc, nccl };
// How calls get to the GPU. The last two are on a stream communicator.
enum class Launch { blocking, queued, captured };

inline const char* rival_name(Rival rival) {
  return std::array{"", "MPI", "malloc", "NCCL"}[static_cast<size_t>(rival)];
}
inline const char* launch_name(Launch launch) {
  return std::array{"blocking", "queued", "captured"}[static_cast<size_t>(launch)];
}

struct TuneOptions {
  std::string path = "ferry.tuning";
  double margin = 0.1;  // by which another choice must be faster than the built-in one
  bool quick = false;
  bool has_named_sizes = false;
};

struct Options {
  std::string reply;  // to --help or --version, in place of a run

  std::optional<TuneOptions> tune;
  std::vector<std::string> benchmarks;  // or what to tune
  std::vector<size_t> sizes;
  bool sizes_count_all_blocks = false;         // as in nccl-tests; otherwise one rank's
  std::optional<size_t> memory_limit;          // for a rank's buffers
  std::vector<const Type*> types = {nullptr};  // null leaves the choice to each benchmark
  std::vector<const Operator*> operators;
  std::optional<int> root;  // otherwise it goes round
  std::array<Memory, 2> sides = {Memory::host, Memory::host};
  bool may_lack_device = false;  // then the buffers are on the host
  std::optional<int> window;

  std::optional<int> iterations;
  double batch_seconds = 0.004;  // without `iterations`
  int warmup = 0;
  int batches = 7;
  bool reuse = false;
  bool read_output = false;
  Launch launch = Launch::blocking;
  Rival rival = Rival::none;
  bool check = false;
  int test_calls = 0;  // during the computation that overlaps a non-blocking call
  std::vector<int> percentiles;

  Format format = Format::table;
  bool full = false;
  std::optional<double> min_bytes_per_second;
  std::optional<double> max_seconds;

  // The lower half of the ranks is one side, the upper half the other.
  Memory memory_of(int rank, int ranks) const { return sides[2 * rank < ranks ? 0 : 1]; }
  // As OSU writes it: "H H", "H D" and so on.
  std::string memory_letters() const {
    const auto letter = [](Memory side) { return "HDA"[static_cast<size_t>(side)]; };
    return {letter(sides[0]), ' ', letter(sides[1])};
  }
  bool uses(Memory memory) const { return sides[0] == memory || sides[1] == memory; }
};

// Needs neither MPI nor Ferry to be started. Throws UsageError.
Options parse_options(int argc, char** argv);

}  // namespace bench
