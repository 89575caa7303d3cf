#include "ledger.hpp"

#include <chrono>
#include <thread>

namespace ranks {

// Now and then long enough for peers to fall asleep, and for the progress thread to take over.
void Ledger::dawdle() {
  if (!dice_.one_in(64)) return;
  const int longest = dice_.one_in(32) ? 5000 : 100;
  std::this_thread::sleep_for(std::chrono::microseconds(dice_.below(longest)));
}

void Ledger::start(ferry_comm comm, Blocking blocking, const Post& post, Check check) {
  dawdle();
  const Entry& entry = entries_.emplace_back(Entry{comm, std::move(check)});
  ferry_request request = nullptr;
  const bool blocks = blocking == Blocking::allowed && dice_.one_in(3);
  const ferry_status status = post(blocks ? nullptr : &request);
  if (request == nullptr) return conclude(entry, status);
  requests_.push_back(request);
  owners_.push_back(&entry);
}

bool Ledger::note(ferry_comm comm, ferry_status status) {
  if (status == FERRY_OK) return true;
  has_casualty_ = true;
  alarm_({comm, status, ferry_last_error()});
  return false;
}

void Ledger::conclude(const Entry& entry, ferry_status status) {
  if (status == FERRY_ERR_TRUNCATED || note(entry.comm, status)) entry.check(status);
}

// May leave the request running.
ferry_status Ledger::finish_one(size_t& index) {
  int done = 0;
  index = dice_.below(requests_.size());
  switch (dice_.below(4)) {
    case 0: return ferry_test(&requests_[index], &done);
    case 1: return ferry_wait_for(&requests_[index], 1e-4, &done);
    case 2: return ferry_wait_any(requests_.data(), requests_.size(), &index);
    default: return ferry_wait(&requests_[index]);
  }
}

void Ledger::finish_all() {
  while (!requests_.empty()) {
    dawdle();
    size_t index = 0;
    const ferry_status status = finish_one(index);
    if (requests_.at(index) != nullptr) continue;
    conclude(*owners_[index], status);
    requests_.erase(requests_.begin() + static_cast<ptrdiff_t>(index));
    owners_.erase(owners_.begin() + static_cast<ptrdiff_t>(index));
  }
  if (!has_casualty_) entries_.clear();
}

}  // namespace ranks
