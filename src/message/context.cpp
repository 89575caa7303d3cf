#include "message/context.hpp"

#include "base/log.hpp"

namespace ferry {

bool Context::takes_as_short_block(const Envelope& wanted, uint32_t tag, size_t room,
                                   const Envelope& message) {
  Signature theirs = message.signature();
  theirs.count = wanted.count;
  if (!leeway.allows_short_blocks(message.operation) || message.context != id ||
      message.tag != tag || theirs != wanted.signature()) {
    return false;
  }
  if (message.size == 0 && room == 0) return true;  // they only compare their calls
  const size_t width = element_bytes(message.dtype);
  if (message.size >= room || message.size != message.count * width || room != wanted.count * width)
    return false;
  note_short_block(message.operation, message.source, message.size, room);
  return true;
}

void Context::note_short_block(Operation operation, int source, size_t bytes, size_t room) {
  leeway.missing[source] = room - bytes;
  if (std::exchange(leeway.has_noted_short_block, true)) return;
  inform(title(operation, calls.started()), ": rank ", rank, " has room for ", room,
         " bytes, but rank ", source, " sends ", bytes, ", which MPI's standard forbids");
}

}  // namespace ferry
