#include "training/preempt.hpp"

#include "base/bytes.hpp"
#include "base/log.hpp"
#include "base/signals_blocked.hpp"
#include "bootstrap/store_bootstrap.hpp"
#include "training/preempt_gate.hpp"
#include "training/preempt_notice.hpp"

namespace ferry {
namespace {

constexpr const char* notice_key = "notice";
// A wait's deadline may be too short for threads that have to be woken on every rank.
constexpr Duration shortest_agreement_limit = 5s;

}  // namespace

Preemption::Preemption(std::shared_ptr<Store> store, Identity identity, Duration timeout)
    : store_(open_prefix_store(std::move(store), "ferry/preempt")),
      identity_(identity),
      timeout_(std::max(timeout, shortest_agreement_limit)) {
  step_gate.open();
  notice::start_taking();
  try {
    herald_ = spawn("ferry-notice", &Preemption::pass_on_notice);
    listener_ = spawn("ferry-preempt", &Preemption::agree_on_notice);
  } catch (...) {
    disown();
    throw;
  }
}

Preemption::~Preemption() { disown(); }

void Preemption::disown() {
  step_gate.shut();
  notice::stop_taking();
}

std::jthread Preemption::spawn(const char* name, void (Preemption::*work)(const std::stop_token&)) {
  const SignalsBlocked blocked;
  return std::jthread([this, name, work](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), name);
    try {
      (this->*work)(stop);
    } catch (...) {
      Failure cause = current_failure();
      if (cause.status == FERRY_ERR_PEER_LOST) cause.text = "rank 0 is lost: " + cause.text;
      abandon(cause);
    }
  });
}

void Preemption::pass_on_notice(const std::stop_token& stop) {
  if (notice::await_due(stop)) store_->set(notice_key, "", Deadline(timeout_, stop));
}

void Preemption::agree_on_notice(const std::stop_token& stop) {
  const std::string key = notice_key;
  if (!store_->await({&key, 1}, Deadline(forever, stop))) return;
  std::unique_lock hold(mutex_);
  const int64_t own = published_step_.emplace(step_gate.close());
  hold.unlock();

  StoreBootstrap ranks(store_, identity_, "answered the notice (see ferry_preempt_enable)", stop);
  int64_t highest = own;
  for (const std::string& step : ranks.all_gather(as_text(bytes_of(own)), timeout_)) {
    highest = std::max(highest, read_as<int64_t>(bytes_of_text(step)));
  }
  if (identity_.rank == 0) inform("preempted: the ranks stop at the first step above ", highest);
  hold.lock();
  if (!failure_) highest_step_ = highest;
  settled_.notify_all();
}

void Preemption::abandon(const Failure& cause) {
  const std::lock_guard hold(mutex_);
  if (failure_ || highest_step_) return;
  step_gate.shut();
  failure_ = {cause.status, "the ranks cannot agree on a step to stop at: " + cause.text};
  settled_.notify_all();
}

std::optional<bool> Preemption::judge(int64_t step, Duration patience) {
  std::unique_lock hold(mutex_);
  if (step < step_gate.last_step()) {
    fail(FERRY_ERR_INVALID, "step is ", step, ", but was ", step_gate.last_step(), " before");
  }
  // The ranks have been told of this step, or will be.
  const bool covered = !published_step_ || step <= *published_step_;
  if (covered && !failure_) return false;
  if (!settled_.wait_for(hold, patience, [&] { return failure_ || highest_step_; })) {
    return std::nullopt;
  }
  if (failure_) throw Error(failure_.status, failure_.text);
  if (!sync_point_ && step > *highest_step_) sync_point_ = step;
  return sync_point_ == step;
}

bool Preemption::reached() const {
  const std::lock_guard hold(mutex_);
  return sync_point_.has_value();
}

}  // namespace ferry
