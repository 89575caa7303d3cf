// Any collective call as a value: its buffers, the call itself, and what must come of it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "buffer.hpp"

namespace ranks {

enum class Kind {
  broadcast,
  scatter,
  scatterv,
  gather,
  gatherv,
  all_gather,
  all_gatherv,
  all_to_all,
  all_to_allv,
  reduce,
  all_reduce,
  reduce_scatter,
  reduce_scatterv,
  scan,
  exscan,
};

// What one of a call's buffers holds.
enum class Shape { one_block, block_per_rank };
enum class Root { none, sends, receives };

struct Traits {
  Kind kind;
  const char* name;
  Shape in, out;
  Root root;
  bool uneven, reduces;

  bool has_block_per_rank() const { return in != Shape::one_block || out != Shape::one_block; }
};

extern const std::array<Traits, 15> all_collectives;

enum class InPlace { nowhere, everywhere, odd_ranks };
enum class Offsets { null, packed, gapped, reversed };

// The same on every rank.
struct Call {
  Kind kind = Kind::all_reduce;
  size_t count = 100;  // in a v-form, the largest block
  ferry_dtype dtype = FERRY_INT32;
  ferry_op op = FERRY_SUM;
  int root = 0;
  InPlace in_place = InPlace::nowhere;
  Offsets offsets = Offsets::null;
  int idle_rank = -1;  // in a v-form, its blocks are all empty
  size_t shift = 0;    // of the buffers, in bytes
  Memory memory = default_memory;
  uint64_t seed = 0;
};

class Collective {
 public:
  Collective(ferry_comm comm, const Call& call);

  // Spoils its arrays of counts and destroys its operator straight afterwards, as a caller may.
  ferry_status post(ferry_request* request);
  // Outputs are right; inputs, gaps and guards are unchanged.
  void verify(ferry_status status, Where where = {}) const;

 private:
  struct Blocks {
    std::vector<size_t> counts, offsets;
    size_t extent = 0;
  };

  size_t block_count(int from, int to) const;
  Blocks lay_out(Shape shape, bool sending) const;
  void write_inputs(uint8_t* target) const;
  void write_results(uint8_t* target) const;
  void place_together();
  void place_apart();
  ferry_status dispatch(const Blocks& in, const Blocks& out, ferry_op op,
                        ferry_request* request) const;
  std::string describe() const;

  ferry_comm comm_;
  Call call_;
  Traits traits_;
  int rank_, size_;
  size_t width_;
  Blocks in_blocks_, out_blocks_;
  std::optional<Buffer> in_, out_;  // in place, only out_
  Bytes expected_in_, expected_out_;
  uint8_t* in_data_ = nullptr;
  uint8_t* out_data_ = nullptr;
};

void check_blocking(ferry_comm comm, const Call& call, Where where = {});
void check_nonblocking(ferry_comm comm, const Call& call, Where where = {});
// Posts them all, then finishes them in an order that depends on the rank.
void check_outstanding(ferry_comm comm, const std::vector<Call>& calls, Where where = {});

Call random_call(uint64_t seed, int ranks, size_t largest_bytes);

}  // namespace ranks
