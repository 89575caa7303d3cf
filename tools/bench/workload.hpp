// One benchmark at one size: the calls to time, and what they should deliver.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "buffers.hpp"
#include "elements.hpp"
#include "job.hpp"
#include "options.hpp"

namespace bench {

enum class Library { ferry, mpi, nccl };

struct Case {
  const Job& job;
  const Options& options;
  const Type& type;
  const Operator* op;  // null unless the benchmark reduces
  size_t count;        // the size, in elements

  size_t bytes_of(size_t elements) const { return elements * ferry_dtype_size(type.ferry); }
  size_t bytes() const { return bytes_of(count); }
};

// A run of output elements: a copy of one rank's input, or the reduction of several ranks'.
struct PatternRange {
  size_t count;
  size_t input_offset;
  int first_rank;
  int ranks = 1;
};

// Elements that a call writes into its own input.
struct Patch {
  size_t offset;
  PatternRange piece;
};

// What a call reads and writes on this rank.
struct Shape {
  size_t input_count = 0;
  std::vector<PatternRange> output;  // end to end
  std::vector<Patch> patches = {};

  size_t output_count() const {
    size_t total = 0;
    for (const PatternRange& piece : output) total += piece.count;
    return total;
  }
};

// How to turn the time of a call into the figures that are reported.
struct Accounting {
  int steps = 1;        // a call's time is divided by this: 2 for a round trip, or the window
  double volume = 0;    // times the size: the bytes that one step moves
  double bus = 1;       // times the algorithm bandwidth: the bus bandwidth
  double messages = 0;  // in one step, where a message rate means something
  bool rooted = false;
  bool idle = false;  // this rank only watches
};

// Keeps a core busy for a time.
struct Computation {
  double seconds = 0;
  double seconds_spent = 0;  // over all calls so far
};

class Workload {
 public:
  virtual ~Workload() = default;

  virtual Shape shape(int root) const = 0;
  virtual Accounting accounting() const = 0;
  // Makes the calls back to back. The root starts at first_root and moves on after each.
  virtual void run(Library library, const Operands& operands, int calls, int first_root) = 0;
  // Only for a non-blocking call: what to do between starting it and waiting for it.
  virtual void overlap_with(Computation* /*computation*/) {}
};

enum class Collective {
  barrier,
  broadcast,
  scatter,
  gather,
  all_gather,
  all_to_all,
  reduce,
  all_reduce,
  reduce_scatter,
  scan,
  exscan,
};

// Uneven blocks select the v-form.
enum class Blocks { even, uneven };

enum class Waiting { in_the_call, for_a_request };

std::unique_ptr<Workload> make_collective(const Case& c, Collective collective, Blocks blocks,
                                          Waiting waiting);
std::unique_ptr<Workload> make_ring_shift(const Case& c);
std::unique_ptr<Workload> make_ping_pong(const Case& c);
std::unique_ptr<Workload> make_one_way_stream(const Case& c);
std::unique_ptr<Workload> make_two_way_stream(const Case& c);
std::unique_ptr<Workload> make_halo(const Case& c);
std::unique_ptr<Workload> make_faces(const Case& c);
std::unique_ptr<Workload> make_device_copy(const Case& c);

}  // namespace bench
