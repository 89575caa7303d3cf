// A collective call, which never changes once it is made, and its run, which does.
#pragma once

#include "collective/call.hpp"
#include "gpu/gates.hpp"
#include "message/transfer.hpp"

namespace ferry {

struct Buffer {
  std::byte* data = nullptr;  // null if the call does not touch it
  Location location;
};

// A v-form's buffer may start before its allocation does; its blocks cannot.
inline const std::byte* first_used(const Buffer& buffer, std::span<const Block> blocks,
                                   ferry_dtype dtype) {
  if (buffer.data == nullptr) return nullptr;
  const auto filled = std::ranges::find_if(blocks, [](Block block) { return block.count > 0; });
  return buffer.data + (filled != blocks.end() ? filled->offset * element_bytes(dtype) : 0);
}

// What a message signs for its count where each pair of ranks has its own. `blocks` are those that
// the call has for the message's direction, if any.
inline size_t pair_count(std::span<const Block> blocks, int peer, size_t own_count) {
  return blocks.empty() ? own_count : blocks[static_cast<size_t>(peer)].count;
}

struct CollectiveArguments {
  // As an aggregate it would first be cleared whole, by an instruction that takes 10 ns to start.
  [[gnu::always_inline]] explicit CollectiveArguments(const Call& start) : call(start) {}

  Call call;
  // Of anything else that must be the same on every rank. Behind a Buffer's padding, the compiler
  // would clear it with two stores, and reading it would stall.
  uint64_t digest = 0;
  Reduction reduction{};
  CustomOperator custom{};  // if reduction.op is custom_op
  Buffer in{};
  Buffer out{};
  bool only_compares = false;  // moves no data; its context must compare every call first
  bool follows_stream = true;  // earlier work on the communicator's stream may use the buffers

  // Where its scratch is and its arithmetic runs.
  const Location& home() const { return (out.location.on_device() ? out : in).location; }
};

struct Collective {
  // `describe` gives the checked arguments.
  template <std::invocable Describe>
  [[gnu::always_inline]] explicit Collective(Describe describe)
      : arguments(describe()), signature(sign(arguments)) {}

  const CollectiveArguments arguments;
  const Signature signature;

 private:
  [[gnu::always_inline]] static Signature sign(const CollectiveArguments& arguments) {
    const Call& call = arguments.call;
    uint64_t count = has_pair_counts(call.operation) ? 0 : call.count;
    uint64_t digest = arguments.digest;
    if (call.operation == Operation::all_gatherv || call.operation == Operation::reduce_scatterv) {
      count = 0;
      for (const Block& block : call.in_blocks.empty() ? call.out_blocks : call.in_blocks) {
        count += block.count;
        digest = mix(digest, block.count);
      }
    }
    const Reduction& reduction = arguments.reduction;
    if (reduction.op == scaled_sum) digest = mix(digest, std::bit_cast<uint64_t>(reduction.scale));
    return {count,
            call.root,
            static_cast<uint32_t>(digest),
            call.operation,
            static_cast<uint8_t>(call.dtype),
            static_cast<uint8_t>(reduction.op)};
  }
};

struct Run : Linked<> {
  const Collective* collective = nullptr;
  Gates* gates = nullptr;  // if it has to wait for any
  Outcome outcome = Outcome::open;
};

}  // namespace ferry
