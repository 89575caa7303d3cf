// One simulated rank's buffers. They hold tokens in place of numbers, and refuse any access that
// breaks the rules of a plan.
#pragma once

#include <array>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/error.hpp"
#include "scenario.hpp"

namespace ferry::simulator {

class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void violate(Parts... parts) {
  throw Violation(join(parts...));
}

struct Value {
  uint64_t token = 0;
  uint32_t order = 0;  // a hash of the tree of additions behind it

  bool operator==(const Value&) const = default;
};

constexpr Value input_value(int rank, int block, size_t element) {
  return {token_of_rank(rank) * token_of_place(block, element),
          static_cast<uint32_t>(token_of_rank(rank) >> 32)};
}

// Commutative, and for `order` not associative, like the real thing.
constexpr Value combine(Value left, Value right) {
  return {left.token + right.token, static_cast<uint32_t>(mix(uint64_t{left.order} + right.order))};
}

class Memory {
 public:
  Memory(const Scenario& scenario, int rank, const Arguments& arguments);

  void start_pass(size_t scratch_bytes);

  // A round first reserves what its messages use, then runs its local steps, and ends when the
  // last message has been delivered.
  void start_round() { ++round_; }
  void reserve(const Step& message);
  void run(const Step& local);
  void deliver(const Step& receive, Memory& sender, const Step& send);

  // Checks that `out` holds, block by block, sums of the tokens that origin_of names, and that
  // nothing else of the caller's has changed. `rank_sums[r]` is the sum of the first r ranks'.
  void check_output(const Arguments& arguments, std::span<const uint64_t> rank_sums);
  // The order hashes of a reduction's output.
  std::vector<uint32_t> orders();

 private:
  // The first three are the forms. A wide partial sum fills several cells: a head and its tail.
  enum class Content : uint8_t { input, partial, result, tail, undefined };
  enum class Use : uint8_t { none, read, written };

  struct Cell {
    uint64_t token = 0;
    uint32_t order = 0;
    Content content : 3 = Content::undefined;
    Use use : 2 = Use::none;  // by a message of round `round`
    bool changed : 1 = false;
    uint32_t round : 26 = 0;
  };

  // A role's place in `callers_` or `scratch_`.
  struct Extent {
    size_t first = 0;
    size_t cells = 0;
  };

  // Empty if the scenario follows no data.
  struct View {
    std::span<Cell> cells;
    size_t stride;  // cells an element
    Content content;

    Value read(size_t cell) const;
    void write(size_t cell, Value value) const;
  };

  Extent& extent(Role role) { return extents_[static_cast<size_t>(role)]; }
  View view(Slice slice, size_t count);
  View target(Slice slice, size_t count);
  View operand(Slice slice, size_t count);
  Use use_of(const Cell& cell) const { return cell.round == round_ ? cell.use : Use::none; }
  void claim(const View& view, Use use);
  void check_local_access(const View& target, const View& source) const;
  void check_forms(const Step& step) const;

  const Scenario& scenario_;
  int rank_;
  bool reduces_;
  int cell_shift_;  // log2 of the bytes in an element
  size_t partial_stride_;
  uint32_t round_ = 0;
  std::array<Extent, 3> extents_{};
  std::vector<Cell> callers_;
  std::vector<Cell> scratch_;
};

}  // namespace ferry::simulator
