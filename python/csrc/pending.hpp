// What is left of a call once it is posted: its requests, its tensors, and the copies into them.
//
// Whoever waits for it drives it. Only for a future, or once nobody can wait any more, is it handed
// to Ferry's callback thread.
#pragma once

#include <ATen/record_function.h>
#include <ferry/callback.h>

#include <atomic>
#include <condition_variable>

#include "group.hpp"

namespace ferry_torch {

using FuturePointer = c10::intrusive_ptr<c10::ivalue::Future>;

class Pending : public std::enable_shared_from_this<Pending> {
 public:
  Pending(std::shared_ptr<Group> group, const char* call_name)
      : name(call_name), group_(std::move(group)) {}

  struct Copy {
    Tensor to, from;
  };
  struct Receipt {
    ferry_message got;
    size_t expected;
  };

  // These are filled in while the call is posted.
  const char* const name;
  c10::SmallVector<ferry_request, 1> requests;
  c10::SmallVector<Tensor, 2> buffers;
  c10::SmallVector<Copy, 1> copies;
  std::list<Receipt> receipts;
  std::vector<std::weak_ptr<Pending>> earlier;
  Tensors result;
  milliseconds timeout{};  // not above 0 for the group's
  bool is_collective = true;
  std::unique_ptr<at::RecordFunction> profile;

  void make_copies() const {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    for (const Copy& copy : copies) copy.to.copy_(copy.from);
  }

  // After that, other threads may see it.
  void publish() { place_ = group_->add(weak_from_this()); }

  void wait(milliseconds own_timeout) {
    const milliseconds limit = own_timeout.count() > 0 ? own_timeout : timeout;
    take() ? drive(limit) : await_other_thread(limit);
    if (failure_) std::rethrow_exception(failure_);
  }

  bool test() {
    if (!take()) return state_ == State::done;
    for (ferry_request& request : requests) {
      int done = 0;
      const ferry_status status = ferry_test(&request, &done);
      note(status);
      if (done != 0 || status != FERRY_OK) continue;
      give_back();
      return false;
    }
    conclude();
    return true;
  }

  // Null unless it is done and has failed.
  std::exception_ptr failure() const { return state_ == State::done ? failure_ : nullptr; }

  FuturePointer future() {
    std::unique_lock held(mutex_);
    if (future_) return future_;
    FuturePointer made = future_ =
        c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    const bool was_done = state_ == State::done;
    held.unlock();
    if (was_done) {
      complete(*made);
    } else if (take()) {
      // A callback may wait for this future, and would then hold up the callback that completes it.
      is_in_callback ? drive(timeout) : hand_over();
    }
    return made;
  }

  // For when nobody will wait for it. A receive that nothing has matched is withdrawn.
  void let_go() {
    if (!take()) return;
    withdraw_receives();
    hand_over();
  }

  // For the end of its group. Its failure is not thrown, but a signal handler's exception is.
  void settle() {
    if (!take()) return await_other_thread({});
    withdraw_receives();
    drive({});
    if (was_interrupted_) std::rethrow_exception(failure_);
  }

 private:
  enum class State : uint8_t { open, taken, done };

  bool take() {
    State expected = State::open;
    return state_.compare_exchange_strong(expected, State::taken);
  }

  void give_back() {
    std::unique_lock held(mutex_);
    if (!future_) state_ = State::open;
    const bool has_future = future_.defined();
    held.unlock();
    has_future ? hand_over() : changed_.notify_all();
  }

  void note(ferry_status status) {
    if ((status == FERRY_OK && !held_back) || failure_) return;
    was_interrupted_ = held_back != nullptr;
    try {
      throw_failure(status, name);
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void drive(milliseconds limit) {
    {
      const OwnDeadline deadline(limit);
      const Interruptible interruptible(group_->host().comm);
      if (!requests.empty()) note(ferry_wait_all(requests.data(), requests.size()));
    }
    conclude();
  }

  void await_other_thread(milliseconds limit) {
    const Clock::time_point start = Clock::now();
    for (std::unique_lock held(mutex_); state_ != State::done;) {
      const bool has_changed =
          changed_.wait_for(held, signal_period, [&] { return state_ != State::taken; });
      held.unlock();
      if (take()) return drive(limit);
      if (!has_changed) give_up_if_due(limit, Clock::now() - start);
      held.lock();
    }
  }

  void give_up_if_due(milliseconds limit, Clock::duration waited) const {
    try {
      run_signal_handlers();
      if (limit.count() > 0 && waited > limit)
        C10_THROW_ERROR(DistBackendError,
                        c10::str(name, " timed out after ", in_seconds(limit), " s"));
    } catch (...) {
      ferry_comm_abort(group_->host().comm, "a wait was interrupted, or has timed out");
      throw;
    }
  }

  void withdraw_receives() {
    if (receipts.empty()) return;
    for (ferry_request& request : requests) {
      int cancelled = 0;
      ferry_cancel(&request, &cancelled);  // which refuses a send
      if (cancelled != 0) copies.clear();
    }
  }

  void hand_over() {
    self_ = shared_from_this();
    unreported_ = requests.size() + 1;
    for (ferry_request& request : requests) {
      const OwnDeadline deadline(timeout);
      const ferry_status status = ferry_on_completion(&request, &Pending::report, this);
      if (status != FERRY_OK) count_down(status);
    }
    count_down(FERRY_OK);
  }

  static void report(void* pending, ferry_status status) {
    is_in_callback = true;
    static_cast<Pending*>(pending)->count_down(status);
  }

  void count_down(ferry_status status) {
    if (status != FERRY_OK) {
      const std::lock_guard held(mutex_);
      note(status);
    }
    if (--unreported_ == 0) std::exchange(self_, nullptr)->conclude();
  }

  void check_receipts() const {
    for (const auto& [got, expected] : receipts) {
      if (got.count == expected) continue;
      C10_THROW_ERROR(
          DistBackendError,
          c10::str(name, ": rank ", got.source, " sent ", got.count, " elements with tag ", got.tag,
                   ", rank ", ferry_rank(group_->host().comm), " passed a tensor of ", expected));
    }
  }

  // Ferry has finished them by now, but the copies into their tensors may be still to come.
  void conclude_earlier_collectives() const {
    for (const std::weak_ptr<Pending>& entry : earlier) {
      const std::shared_ptr<Pending> call = entry.lock();
      if (call == nullptr || !call->is_collective) continue;
      // The callback thread would be waiting for itself.
      if (!call->test() && !is_in_callback) call->settle();
    }
  }

  void conclude() {
    try {
      if (failure_) {
        group_->keep(buffers);
      } else {
        check_receipts();
        make_copies();
        conclude_earlier_collectives();
      }
    } catch (...) {
      failure_ = std::current_exception();
    }
    buffers.clear();
    copies.clear();
    profile.reset();
    if (place_) group_->remove(*place_);
    std::unique_lock held(mutex_);
    state_ = State::done;
    const FuturePointer future = future_;
    held.unlock();
    changed_.notify_all();
    if (future) complete(*future);
  }

  void complete(c10::ivalue::Future& future) const {
    failure_ ? future.setError(failure_) : future.markCompleted(result);
  }

  static inline thread_local bool is_in_callback = false;

  std::shared_ptr<Group> group_;
  std::optional<Group::Place> place_;
  std::atomic<State> state_ = State::open;
  std::mutex mutex_;
  std::condition_variable changed_;
  FuturePointer future_;
  std::exception_ptr failure_;
  bool was_interrupted_ = false;
  // While the callback thread has it.
  std::shared_ptr<Pending> self_;
  std::atomic<size_t> unreported_ = 0;
};

}  // namespace ferry_torch
