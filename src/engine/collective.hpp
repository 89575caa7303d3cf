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
