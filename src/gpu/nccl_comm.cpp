#include "gpu/nccl_comm.hpp"

#include <thread>

#include "base/signals_blocked.hpp"

namespace ferry::nccl {
namespace {

std::atomic<int> endings = 0;

void require(Result result) {
  if (result == Result::success || result == Result::in_progress) return;
  const char* const detail = library()->last_error(nullptr);
  fail(FERRY_ERR_SYSTEM, "NCCL failed: ", library()->error_string(result),
       detail != nullptr && *detail != '\0' ? join(" (", detail, ")") : "",
       "; FERRY_NCCL=off does without it");
}

}  // namespace

UniqueId Communicator::unique_id() {
  UniqueId id{};
  require(library()->get_unique_id(&id));
  return id;
}

Communicator::Communicator(const UniqueId& id, int ranks, int rank,
                           std::function<void()> keep_waiting)
    : keep_waiting_(std::move(keep_waiting)) {
  Config config;
  require(library()->init_rank(&shared_->comm, ranks, id, rank, &config));
}

Result Communicator::state() const {
  Result state = Result::success;
  const Result result = library()->get_async_error(shared_->comm, &state);
  return result != Result::success ? result : state;
}

void Communicator::settle(Result result) {
  for (; result == Result::in_progress; result = inside([&] { return state(); })) keep_waiting_();
  require(result);
}

void Communicator::check_health() const {
  // A thread that is inside hears of an error itself.
  const std::unique_lock held(shared_->inside, std::try_to_lock);
  if (held && !shared_->ended) require(state());
}

void Communicator::abort() {
  end([](Comm comm) {
    // An aborted kernel may pass on garbage, so the other ranks must hear of the failure first.
    std::this_thread::sleep_for(250ms);
    library()->abort(comm);
  });
}

void Communicator::close() {
  end([](Comm comm) {
    Result state = library()->finalize(comm);
    while (state == Result::in_progress &&
           library()->get_async_error(comm, &state) == Result::success)
      std::this_thread::sleep_for(1ms);
    (state == Result::success ? library()->destroy : library()->abort)(comm);
  });
}

void Communicator::end(void (*how)(Comm)) {
  if (shared_->ended.exchange(true)) return;
  const SignalsBlocked blocked;
  ++endings;
  std::thread([shared = shared_, how] {
    // A thread that stays inside is waiting for room in a queue that only the abort can drain.
    if (shared->inside.try_lock_for(1s)) shared->inside.unlock();
    how(shared->comm);
    --endings;
  }).detach();
}

void Communicator::await_endings(Duration limit) {
  for (const Instant deadline = Clock::now() + limit; endings > 0 && Clock::now() < deadline;)
    std::this_thread::sleep_for(1ms);
}

}  // namespace ferry::nccl
