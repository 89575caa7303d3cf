// One of PyTorch's groups as Ferry's communicators: one for host tensors, and others that are made
// when tensors on a GPU first need them.
#pragma once

#include <c10/core/Stream.h>
#include <ferry/group.h>
#include <ferry/interop.h>
#include <ferry/stream.h>

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "elements.hpp"
#include "failures.hpp"

namespace ferry_torch {

class Pending;

// Where a call goes.
struct Lane {
  ferry_comm comm = nullptr;
  std::optional<c10::Stream> stream;  // of a stream communicator
};

// Gives a new stream on that device, and its handle in CUDA.
using MakeStream = std::pair<c10::Stream, void*>(c10::Device);

class Group {
 public:
  // Collective over those ranks of `world`.
  Group(ferry_comm world, const std::vector<int>& ranks, std::string name, milliseconds timeout,
        MakeStream* make_stream)
      : name_(std::move(name)), timeout_(timeout), make_stream_(make_stream) {
    const Interruptible interruptible(world);
    check(ferry_comm_set_timeout(world, in_seconds(timeout)), "new_group");
    check(ferry_comm_create_group(world, ranks.data(), ranks.size(), 0, &host_.comm), "new_group");
    set_name(host_.comm, "");
  }

  const Lane& host() const { return host_; }
  milliseconds timeout() const { return timeout_; }

  // Its first use is collective.
  const Lane& lane_for(c10::Device device) {
    if (device.is_cpu()) return host_;
    return find_or_make({device.index(), everyone},
                        [&] { return on_stream(host_.comm, device, ", GPU"); });
  }

  // As in PyTorch's NCCL back end, a pair's single messages have a communicator and a stream to
  // themselves, so that they need no other rank, and hold up no other call. In it, the lower rank
  // is 0.
  const Lane& lane_for(c10::Device device, int peer) {
    return find_or_make({device.index(), peer}, [&] {
      const int rank = ferry_rank(host_.comm);
      const std::array pair = {std::min(rank, peer), std::max(rank, peer)};
      ferry_comm both = nullptr;
      const Interruptible interruptible(host_.comm);
      check(ferry_comm_create_group(host_.comm, pair.data(), pair.size(), 0, &both),
            "send or recv");
      const std::unique_ptr<ferry_comm_s, decltype(&ferry_comm_destroy)> owned(both,
                                                                               ferry_comm_destroy);
      return on_stream(both, device, c10::str(", GPUs of ", pair[0], " and ", pair[1]));
    });
  }

  void set_timeout(milliseconds timeout) {
    timeout_ = timeout;
    for (ferry_comm comm : communicators()) ferry_comm_set_timeout(comm, in_seconds(timeout));
  }

  void abort(const char* reason) {
    for (ferry_comm comm : communicators()) ferry_comm_abort(comm, reason);
  }

  using Place = std::list<std::weak_ptr<Pending>>::iterator;
  Place add(std::weak_ptr<Pending> call) {
    const std::lock_guard held(mutex_);
    return unfinished_.insert(unfinished_.end(), std::move(call));
  }
  void remove(Place place) {
    const std::lock_guard held(mutex_);
    unfinished_.erase(place);
  }
  std::vector<std::weak_ptr<Pending>> unfinished() {
    const std::lock_guard held(mutex_);
    return {unfinished_.begin(), unfinished_.end()};
  }

  // For the tensors of a failed call, which a peer may still reach.
  void keep(at::TensorList tensors) {
    const std::lock_guard held(mutex_);
    kept_.insert(kept_.end(), tensors.begin(), tensors.end());
  }

  // Once no call is unfinished. Returns whether nothing had failed.
  bool destroy() {
    bool was_sound = true;
    for (ferry_comm comm : communicators()) {
      was_sound &= ferry_comm_status(comm) == FERRY_OK;
      const Interruptible interruptible(comm);
      if (ferry_comm_destroy(comm) != FERRY_OK) new Tensors(kept_);
    }
    return was_sound;
  }

 private:
  using Key = std::pair<c10::DeviceIndex, int>;  // and a peer
  static constexpr int everyone = -1;

  void set_name(ferry_comm comm, const std::string& suffix) const {
    ferry_comm_set_name(comm, (name_.substr(0, 32) + suffix).c_str());
  }

  Lane on_stream(ferry_comm parent, c10::Device device, const std::string& suffix) const {
    const auto [stream, handle] = make_stream_(device);
    Lane lane{nullptr, stream};
    const Interruptible interruptible(parent);
    check(ferry_comm_create_on_stream(parent, handle, &lane.comm), "the first call on a GPU");
    set_name(lane.comm, suffix);
    return lane;
  }

  template <typename Make>
  const Lane& find_or_make(Key key, Make make) {
    std::unique_lock held(mutex_);
    if (const auto found = lanes_.find(key); found != lanes_.end()) return found->second;
    held.unlock();
    const Lane made = make();
    held.lock();
    return lanes_[key] = made;
  }

  std::vector<ferry_comm> communicators() {
    const std::lock_guard held(mutex_);
    std::vector<ferry_comm> all;
    all.reserve(lanes_.size() + 1);
    for (const auto& [key, lane] : lanes_) all.push_back(lane.comm);
    all.push_back(host_.comm);
    return all;
  }

  std::string name_;
  milliseconds timeout_;
  MakeStream* make_stream_;
  Lane host_;

  std::mutex mutex_;
  std::map<Key, Lane> lanes_;
  std::list<std::weak_ptr<Pending>> unfinished_;
  Tensors kept_;
};

// A deadline for one call or wait, in place of the group's, if PyTorch has given one.
class OwnDeadline {
 public:
  explicit OwnDeadline(milliseconds timeout) : is_set_(timeout.count() > 0) {
    if (is_set_) ferry_set_thread_timeout(in_seconds(timeout));
  }
  ~OwnDeadline() {
    if (is_set_) ferry_set_thread_timeout(0);
  }
  OwnDeadline(const OwnDeadline&) = delete;
  OwnDeadline& operator=(const OwnDeadline&) = delete;

 private:
  bool is_set_;
};

}  // namespace ferry_torch
