// The kinds of call, and the signature by which ranks check that they made the same one.
#pragma once

#include <cstdint>
#include <string>

namespace ferry {

enum class Operation : uint8_t {
  barrier,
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
  split,  // making a communicator; moves data as all_gather does
  point_to_point,
};

const char* operation_name(Operation operation);  // "all_reduce"

// Whether the operation has a count for each pair of ranks, which only those two know.
constexpr bool has_pair_counts(Operation operation) {
  return operation == Operation::scatterv || operation == Operation::gatherv ||
         operation == Operation::all_to_allv;
}

constexpr bool is_v_form(Operation operation) {
  return has_pair_counts(operation) || operation == Operation::all_gatherv ||
         operation == Operation::reduce_scatterv;
}

constexpr bool has_root(Operation operation) {
  return (operation >= Operation::broadcast && operation <= Operation::gatherv) ||
         operation == Operation::reduce;
}

constexpr bool reduces(Operation operation) {
  return operation >= Operation::reduce && operation <= Operation::exscan;
}

// Fields that an operation lacks are zero.
struct Signature {
  uint64_t count = 0;  // all_gatherv, reduce_scatterv: the total; has_pair_counts: the pair's
  int32_t root = 0;
  uint32_t digest = 0;  // of what does not fit here: a list of counts, a scale
  Operation operation = Operation::barrier;
  uint8_t dtype = 0;
  uint8_t op = 0;

  // Field by field: a load that spans several fresh stores would wait for the message to be out.
  [[gnu::always_inline]] Signature copy() const {
    return {count, root, digest, operation, dtype, op};
  }
  bool operator==(const Signature&) const = default;
};

// "1000 float32, sum, root 0"; empty if the operation has none.
std::string describe_arguments(const Signature& call);
std::string name_rank(int rank);  // "rank 2", "any rank"
// Of the messages by which a group's members meet. No tag of the application's is like it, and no
// wildcard matches it.
constexpr int group_tag(int tag) { return INT32_MIN + 1 + tag % (1 << 30); }
constexpr bool is_group_tag(uint32_t tag) { return static_cast<int32_t>(tag) < -(1 << 29); }

std::string name_tag(int tag);  // "tag 5", "any tag"

// Shows two ranks' differing calls: "rank 1 passed 1001 float32, rank 0 passed 1000".
std::string contrast(int rank, const Signature& call, int other_rank, const Signature& other_call);

}  // namespace ferry
