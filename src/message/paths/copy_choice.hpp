// How a long payload from a neighbour should travel: in two copies through the slots, or in one.
#pragma once

#include "memory/copy.hpp"

namespace ferry {

// A system call or a further round trip costs as much as streaming a good part of this.
inline constexpr size_t smallest_single_copy = 128 * KiB;

// What the two ends can do for one payload.
struct CopyOptions {
  size_t bytes = 0;
  bool uncached = false;     // too long for the cache, alone or with others under way
  bool reader_maps = false;  // the sender's buffer
  bool writer_maps = false;  // the receiver's
  bool kernel_copies = false;
  bool reduces = false;    // as it arrives
  bool repeated = false;   // unchanged since it was last sent, so perhaps in the receiver's cache
  bool published = false;  // to other readers too
  bool sender_busy = false;
  bool receiver_busy = false;
  bool far = false;               // their cores share no cache
  bool writes_unfetched = false;  // see overwrites_without_fetching
  bool forced = false;            // single copy wherever it is possible
};

struct CopyChoice {
  bool single_copy = false;
  size_t read_bytes = 0;  // the receiver reads this much, and the sender writes the rest
  Stores writers_stores = Stores::plain;
};

CopyChoice choose_copy(const CopyOptions& options);

}  // namespace ferry
