// A path is one way for a payload to get from a send's buffer to a receive's.
#pragma once

#include "message/control.hpp"
#include "message/transfers.hpp"

namespace ferry {

// For a timed message. `output` is null if it is short or was reduced, and so is in the cache.
void note_end_of_copy(CopyTuner& tuner, CopyStamp stamp, size_t bytes, const std::byte* output);

// What every path works with.
class Path {
 public:
  Path(Links& links, Control& control, Transfers& transfers, Gpus& gpus)
      : links_(links), control_(control), transfers_(transfers), gpus_(gpus) {}

 protected:
  // For a payload that was copied on the host.
  [[gnu::always_inline]] void finish_copy(Receive& receive) {
    if (receive.stamp.is_timed()) [[unlikely]] {
      note_end_of_copy(links_.shm().tuner(), receive.stamp, receive.envelope.size,
                       receive.fused ? nullptr : receive.data);
    }
    transfers_.finish(receive);
  }
  // For a payload that this rank has taken out of the sender's buffer.
  void release_sender(const Receive& receive, ferry_path path) {
    links_.count(path, receive.envelope.size);
    control_.send(*receive.peer, Release{receive.id, path, receive.envelope.size});
  }

  // Puts it on a list until the work that is queued on that GPU has run.
  template <typename Item>
  static void await_gpu(List<Item>& waiting, Item& item, Gpu& gpu) {
    item.gpu = &gpu;
    item.ticket = gpu.mark();
    waiting.push_back(item);
  }
  // Hands `take` each item of such a list whose wait is over, and returns whether there was one.
  template <typename Item, typename Take>
  static bool poll_gpus(List<Item>& waiting, Take take) {
    bool moved = false;
    const Gpu* behind = nullptr;  // a GPU's queue runs in order, so its later tickets need no look
    for (Item& item : waiting) {
      if (item.gpu == behind || !item.gpu->reached(item.ticket)) {
        behind = item.gpu;
        continue;
      }
      item.Linked<>::unlink();
      take(item);
      moved = true;
    }
    return moved;
  }

  Links& links_;
  Control& control_;
  Transfers& transfers_;
  Gpus& gpus_;
};

}  // namespace ferry
