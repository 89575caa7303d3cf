// A rank's communicators, from the world's birth to ferry_finalize. Every call needs the lock.
#pragma once

#include "comm/communicator.hpp"
#include "runtime/runtime.hpp"

namespace ferry {

class Communicators {
 public:
  // ---- communicators.cpp
  // Before the runtime has been polled. `generation` counts the starts of this process.
  Communicators(Runtime& runtime, uint32_t generation);
  ~Communicators();
  Communicators(const Communicators&) = delete;
  Communicators& operator=(const Communicators&) = delete;

  // Collective. Afterwards only the destructor may be called.
  struct Ending {
    bool all_present = false;  // every rank is here, so MPI_Finalize will not hang
    Failure failure;           // that the application has not heard of yet
  };
  Ending shut_down();

  Communicator& world() { return *world_; }
  // Fails when any rank is lost.
  Communicator& inner_world() { return *inner_world_; }

  // Null unless that is the handle of one of the application's communicators.
  [[gnu::always_inline]] Communicator* find(uint64_t handle) const {
    const uint32_t slot = Context::slot_of(static_cast<uint32_t>(handle));
    Communicator* found = slot < by_slot_.size() ? by_slot_[slot].get() : nullptr;
    return found != nullptr && found->handle == handle ? found : nullptr;
  }
  void destroy(Communicator& communicator);

  // Waits for a request on any of them, and releases it. False if there is no such request.
  bool finish_request(uint64_t handle);
  // Before the caller lets go of the lock for long.
  void hand_over_to_thread() { engine_.hand_over_to_thread(); }

  // ---- split.cpp
  enum class Way : int64_t { split, dup, subgroup, blocks, on_stream };
  struct Wish {
    Way way;
    int color;
    int key;
    uint64_t members_digest = 0;  // if not 0, of the ranks that this one expects in its group
  };
  // Collective over `parent`. Null for FERRY_NO_COLOR.
  Communicator* split(Communicator& parent, const Wish& wish);

  // ---- streams.cpp. The first three are collective, and destroy the child if they fail.
  Communicator& create_on_stream(Communicator& parent, void* stream);
  void put_on_stream(Communicator& child, int device);
  // Makes the child of a stream communicator another. It may be null.
  Communicator* like(const Communicator& parent, Communicator* child);
  // Of all stream communicators. As for StreamQueue.
  void finish_queued_calls(Duration limit);
  void close_stream_queues();

  // ---- recovery.cpp
  void abort(Communicator& communicator, std::string_view reason);
  // Collective over the members of `parent` that still live.
  Communicator& shrink(Communicator& parent);

  // ---- group.cpp
  // Collective over the ranks of `group`, through which they agree. Lets go of `lock` meanwhile.
  Communicator& join_group(Bootstrap& group, Lock& lock);
  // Collective over those ranks of `parent`, which include this one.
  Communicator& create_group(Communicator& parent, std::span<const int> ranks, int tag);

 private:
  std::unique_ptr<Communicator> new_communicator();
  std::unique_ptr<Communicator> new_world(const char* name);
  Communicator& adopt_child(std::unique_ptr<Communicator> child, Communicator& parent,
                            std::string name, std::vector<Member> members);
  Communicator& adopt(std::unique_ptr<Communicator> communicator);
  std::unique_ptr<Communicator> disown(const Communicator& communicator);
  bool meet_for_the_last_time(bool missed_a_rank);
  bool wind_up(Communicator& communicator, Duration limit);

  Runtime& runtime_;
  Engine& engine_;
  const uint32_t generation_;
  std::vector<std::unique_ptr<Communicator>> by_slot_;  // of their contexts
  std::unique_ptr<Communicator> inner_world_;           // for the library's own calls
  Communicator* world_ = nullptr;
  uint64_t groups_joined_ = 0;  // numbers their names
  struct {
    bool mine, anyones;
  } votes_{};  // here, because a failed vote may go on until the network closes
};

// "world/3", kept short.
std::string child_name(const std::string& parent, const std::string& suffix);
uint64_t digest_of_ranks(std::span<const int> ranks);

}  // namespace ferry
