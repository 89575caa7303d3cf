#include "preload/lateness.hpp"

#include <atomic>
#include <list>
#include <mutex>
#include <utility>

namespace ferry::preload {
namespace {

constexpr size_t calls_compared_at_once = 1024;

struct Comparison {
  Lateness::Calls calls;
  ferry_comm ends = nullptr;  // if it is that communicator's last
  std::vector<int64_t> quickest = calls.times;
  ferry_request request = nullptr;

  // Returns whether it is over.
  bool conclude(bool waits) {
    int done = 1;
    const ferry_status status = waits ? ferry_wait(&request) : ferry_test(&request, &done);
    if (status == FERRY_OK && done == 0) return false;
    for (size_t i = 0; status == FERRY_OK && i < quickest.size(); ++i)
      std::atomic_ref(calls.tallies[i]->waiting) +=
          static_cast<uint64_t>(calls.times[i] - quickest[i]);
    const bool is_out_of_reach =
        ends != nullptr ? ferry_comm_destroy(ends) == FERRY_OK : status == FERRY_OK;
    if (!is_out_of_reach) new std::vector<int64_t>(std::move(quickest));  // a peer may yet write it
    return true;
  }
};

std::mutex comparing;
// Never destroyed, since Ferry may be using them at exit.
std::list<Comparison>& comparisons = *new std::list<Comparison>;

}  // namespace

void Lateness::add(ferry_comm comm, Tally& tally, int64_t time) {
  calls_.tallies.push_back(&tally);
  calls_.times.push_back(time);
  has_calls_ = true;
  if (calls_.times.size() == calls_compared_at_once) compare(comm, false);
}

bool Lateness::take_over(ferry_comm comm) {
  if (has_calls_) compare(comm, true);
  return has_calls_;
}

void Lateness::compare(ferry_comm comm, bool is_last) {
  const std::lock_guard hold(comparing);
  comparisons.remove_if([](Comparison& earlier) { return earlier.conclude(false); });
  comparisons.push_back({std::exchange(calls_, {}), is_last ? comm : nullptr});
  Comparison& made = comparisons.back();
  ferry_all_reduce(comm, made.quickest.data(), made.quickest.data(), made.quickest.size(),
                   FERRY_INT64, FERRY_MIN, &made.request);
}

void Lateness::finish_all() {
  comparisons.remove_if([](Comparison& comparison) { return comparison.conclude(true); });
}

}  // namespace ferry::preload
