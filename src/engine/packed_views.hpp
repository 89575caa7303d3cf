// A batch's views. Most of those on the host go straight to and from a neighbour's shared memory.
// The others travel through packed copies: all in one memory are packed in one pass before anything
// is sent, and unpacked in one pass once everything has arrived.
#pragma once

#include <algorithm>
#include <vector>

#include "gpu/scratch.hpp"
#include "memory/packing.hpp"
#include "message/transfer.hpp"

namespace ferry {

class PackedViews {
 public:
  // The transfer's data is the view's first element, and it must stay where it is from now on.
  void add(Transfer& transfer, const View& view, Direction direction, bool shares_memory) {
    parts_.push_back({&transfer, transfer.data, view, direction, shares_memory});
  }
  bool empty() const { return parts_.empty(); }
  bool has_view_in(Bytes memory) const {
    return std::ranges::any_of(parts_,
                               [&](const Part& part) { return address_in(memory, part.first); });
  }
  // Points each transfer at its view or at a packed buffer.
  void take_buffers(ScratchPool& pool, Gpus& gpus);

  // Each starts the work when first called, and returns whether it is done.
  bool pack() { return run(Direction::pack); }
  bool unpack() { return run(Direction::unpack); }
  bool waits_for_gpu() const { return waits_for_gpu_; }
  // After a failure: stops touching the views, and counts what is not unpacked as not received.
  void abandon();

  // `reusable` is false if a peer may yet touch the buffers.
  void release(bool reusable);

 private:
  struct Part {
    Transfer* transfer;
    std::byte* first;
    View view;
    Direction direction;
    bool shares_memory;  // with the other side
  };

  // The host's, or one GPU's.
  struct Memory {
    int device = Location::host;
    size_t bytes = 0;
    ScratchPool::Allocation* block = nullptr;
    Gpu* gpu = nullptr;
    Ticket ticket = 0;
  };

  Memory& memory_of(const Part& part);
  bool run(Direction direction);
  void start(Memory& memory, Direction direction);

  std::vector<Part> parts_;
  std::vector<Memory> memories_;
  std::vector<PackJob> jobs_;
  bool waits_for_gpu_ = false;
};

}  // namespace ferry
