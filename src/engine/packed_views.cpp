#include "engine/packed_views.hpp"

#include <algorithm>
#include <utility>

namespace ferry {

PackedViews::Memory& PackedViews::memory_of(const Part& part) {
  const int device = part.transfer->location.device;
  const auto known = std::find_if(memories_.begin(), memories_.end(),
                                  [&](const Memory& memory) { return memory.device == device; });
  return known != memories_.end() ? *known : memories_.emplace_back(Memory{device});
}

void PackedViews::take_buffers(ScratchPool& pool, Gpus& gpus) {
  const auto room_for = [](const Part& part) { return (part.view.bytes() + 63) / 64 * 64; };
  // Views of short runs, such as a block's opposite faces, gain more from being packed side by
  // side.
  const auto is_sparse = [](const Part& part) { return part.view.run_bytes() < 64; };
  const bool packs_sparse = std::ranges::count_if(parts_, is_sparse) > 2;
  for (const Part& part : parts_) {
    if (part.shares_memory && !part.transfer->location.on_device() &&
        !(packs_sparse && is_sparse(part))) {
      part.transfer->view = &part.view;
    } else {
      memory_of(part).bytes += room_for(part);
    }
  }
  for (Memory& memory : memories_) {
    if (memory.device != Location::host) memory.gpu = &gpus[memory.device];
    memory.block = &pool.take(memory.device, std::exchange(memory.bytes, 0));
  }
  for (const Part& part : parts_) {
    if (part.transfer->view != nullptr) continue;
    Memory& memory = memory_of(part);
    part.transfer->data = memory.block->data + memory.bytes;
    memory.bytes += room_for(part);
  }
}

bool PackedViews::run(Direction direction) {
  if (!std::exchange(waits_for_gpu_, true)) {
    for (Memory& memory : memories_) start(memory, direction);
  }
  waits_for_gpu_ = std::any_of(memories_.begin(), memories_.end(), [](const Memory& memory) {
    return memory.gpu != nullptr && !memory.gpu->reached(memory.ticket);
  });
  return !waits_for_gpu_;
}

void PackedViews::start(Memory& memory, Direction direction) {
  jobs_.clear();
  for (const Part& part : parts_) {
    const Transfer& transfer = *part.transfer;
    if (part.direction != direction || transfer.view != nullptr ||
        transfer.location.device != memory.device)
      continue;
    if (direction == Direction::pack) {
      jobs_.push_back({&part.view, part.first, transfer.data, transfer.bytes});
    } else if (transfer.outcome == Outcome::delivered) {
      jobs_.push_back({&part.view, part.first, transfer.data, transfer.envelope.size});
    }
  }
  if (memory.gpu == nullptr) return run_pack_jobs(jobs_, direction);
  if (jobs_.empty()) return;
  memory.gpu->run_pack_jobs(jobs_, direction);
  memory.ticket = memory.gpu->mark();
}

void PackedViews::abandon() {
  for (const Memory& memory : memories_) {
    if (memory.gpu != nullptr && waits_for_gpu_) drain_quietly(*memory.gpu);
  }
  waits_for_gpu_ = false;
  for (const Part& part : parts_) {
    if (part.direction == Direction::unpack) part.transfer->outcome = Outcome::aborted;
  }
}

void PackedViews::release(bool reusable) {
  for (const Memory& memory : memories_) {
    if (memory.block == nullptr) continue;
    if (reusable) {
      ScratchPool::give_back(*memory.block);
    } else {
      ScratchPool::abandon(*memory.block);
    }
  }
  memories_.clear();
  parts_.clear();
}

}  // namespace ferry
