// Averages gradients over ranks, a bucket at a time. Every call needs the lock, which is let go
// for hooks and copies.
//
// Marks only ever start buckets. All of them end in finish, so that end hooks and callbacks run in
// the same order on every rank and may themselves be collective.
#pragma once

#include <deque>

#include "comm/communicators.hpp"
#include "gpu/borrowed_stream.hpp"
#include "training/assignment.hpp"
#include "training/batch.hpp"
#include "training/bucket.hpp"
#include "training/step_timer.hpp"

namespace ferry::training {

class Reducer {
 public:
  // The reducer's own communicator. It is found anew for each use: the program has its handle.
  struct Home {
    Communicators& communicators;
    uint32_t generation;  // of the start that they belong to
    Lock& lock;
    ferry_comm comm;
  };

  // The options have their defaults filled in. With a `stream_device`, its communicator becomes a
  // stream communicator on that GPU before the first step.
  Reducer(const Home& home, const ferry_reducer_options& options, std::optional<int> stream_device)
      : home_(home), options_(options), stream_device_(stream_device) {}

  // ---- reducer_layout.cpp
  // Collective, once, before anything else. `tensors` are `given`, checked.
  void set_up(std::span<const ferry_tensor> given, Tensors tensors);

  const Home& home() const { return home_; }
  ferry_bucket describe(size_t index) const;
  ferry_reducer_statistics statistics() const;
  size_t size() const { return gradients_.size(); }
  size_t bucket_count() const { return buckets_.size(); }
  bool was_used(size_t index) const { return used_[index] != 0; }

  // ---- reducer_on_stream.cpp
  bool is_in_a_graph() const;

  // ---- reducer.cpp
  void begin();
  void mark(size_t index, Mark mark);
  void finish();
  // Throws if one of those three is running: in another thread, or around a hook.
  void check_at_rest() const;
  // Ends any step and destroys the communicator. After TIMEOUT, a peer may still reach its memory.
  void close();

 private:
  class Driving;
  struct BucketCall {
    ferry_request request = nullptr;
    ferry_bucket shown{};  // as the hooks left it
  };

  Communicator* find_communicator() const {
    return home_.communicators.find(reinterpret_cast<uint64_t>(home_.comm));
  }
  Ranks ranks() const;
  std::string title(size_t index) const;
  bool allows_unused() const { return options_.unused != FERRY_UNUSED_REFUSED; }

  void adopt(std::span<const ferry_tensor> given, Tensors tensors);
  void lay_out(std::vector<Assigned> assignment);
  std::vector<Assigned> assign_by_arrival() const;
  void rebuild();

  // For work that the other ranks are counting on.
  template <typename Work>
  void or_else_abort(Work work) {
    try {
      work();
    } catch (...) {
      ranks().abort_for_exception();
    }
  }
  // Runs a collective on the reducer's own bookkeeping.
  void share(const Stage& stage);
  template <typename Invoke>
  void call_back(const char* name, size_t index, Invoke invoke);
  void record(size_t index, Mark mark);
  void refuse_unmarked(const char* remedy) const;
  void start_full_buckets(bool may_wait);
  void start_bucket(size_t index);
  void share_usage();
  void finish_request(BucketCall& call);
  void end_bucket(size_t index);
  Tensor result_of_hooks(size_t index);
  void report_bucket(size_t index);

  void open_side_stream();
  void queue_bucket(size_t index);
  void join_side_stream();
  void close_side_stream();

  Home home_;
  ferry_reducer_options options_;
  Gpus gpus_;  // its own, so that its memory may outlive ferry_finalize and be copied unlocked
  std::optional<int> stream_device_;
  std::optional<StreamLink> link_;
  std::vector<std::weak_ptr<void>> graphs_;
  std::vector<Tensor> tensors_;
  std::vector<Gradient> gradients_;
  std::deque<Bucket> buckets_;
  std::vector<BucketCall> calls_;  // one for each bucket
  std::vector<size_t> arrivals_;
  std::vector<uint8_t> used_;  // on any rank
  size_t started_ = 0;
  bool in_step_ = false;
  bool driving_ = false;
  bool rebuilt_ = false;
  StepTimer timer_;
};

// Throws INVALID unless the gradients of each type and device are views of one vector.
void check_views(Tensors gradients);

}  // namespace ferry::training
