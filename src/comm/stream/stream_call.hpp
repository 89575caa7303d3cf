// A call on a stream communicator, as both its device work and the host's part need it.
#pragma once

#include <ferry.h>

#include <span>
#include <vector>

#include "engine/collective.hpp"

namespace ferry {

using Region = std::span<std::byte>;

// It is reused, and keeps its storage.
struct StreamCall {
  // Either a collective...
  std::optional<CollectiveArguments> collective;
  std::vector<Block> in_blocks;
  std::vector<Block> out_blocks;
  // ...or messages for other ranks, each contiguous.
  std::vector<ferry_p2p> messages;

  // What it reads and writes, in the order of its blocks or messages. None is empty.
  std::vector<Region> inputs;
  std::vector<Region> outputs;
  bool has_pinned_buffers = false;

  uint32_t request = 0;  // by which its stream calls the host
  uint64_t number = 0;   // in its workspace, from 1
  bool is_captured = false;
  std::byte* staging = nullptr;

  // Both throw INVALID for a buffer that a stream of that GPU cannot use.
  void describe(const CollectiveArguments& arguments, int device);
  void add_message(const ferry_p2p& message);
  void check_buffer(const char* name, const Location& location, int device);
  void clear();
  // Of a call that has been described, and has no messages yet.
  void copy_from(const StreamCall& draft);
};

size_t total_bytes(std::span<const Region> regions);

}  // namespace ferry
