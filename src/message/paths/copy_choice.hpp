// Who copies which part of a long payload from a neighbour, given the route that its sender wants.
#pragma once

#include <optional>

#include "memory/copy.hpp"

namespace ferry {

// What the two ends can do for one payload.
struct CopyOptions {
  size_t bytes = 0;
  bool reader_maps = false;  // the sender's buffer
  bool writer_maps = false;  // the receiver's
  bool kernel_copies = false;
  bool reduces = false;    // as it arrives
  bool published = false;  // to other readers too
  bool forced = false;     // a single copy wherever it is possible
};

// The receiver reads this much, and the sender writes the rest. Nothing if it goes through slots.
std::optional<size_t> bytes_to_read(CopyRoute route, const CopyOptions& options);

}  // namespace ferry
