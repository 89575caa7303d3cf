// A collective call with checked arguments, from posting until it has ended.
#pragma once

#include "collective/call.hpp"
#include "engine/gates.hpp"
#include "message/transfer.hpp"

namespace ferry {

struct Buffer {
  std::byte* data = nullptr;
  Location location;
};

// A v-form's buffer may start before its allocation does; its blocks cannot.
inline const std::byte* first_used(const Buffer& buffer, std::span<const Block> blocks,
                                   ferry_dtype dtype) {
  if (buffer.data == nullptr) return nullptr;
  const auto filled = std::ranges::find_if(blocks, [](Block block) { return block.count > 0; });
  return buffer.data + (filled != blocks.end() ? filled->offset * element_bytes(dtype) : 0);
}

struct CollectiveArguments {
  Call call;
  Signature signature;
  Reduction reduction;
  Buffer in;
  Buffer out;

  // Where its scratch is and its arithmetic runs.
  const Location& home() const { return (out.location.on_device() ? out : in).location; }
};

struct Collective : CollectiveArguments, Linked<> {
  Gates* gates = nullptr;
  Outcome outcome = Outcome::open;
};

}  // namespace ferry
