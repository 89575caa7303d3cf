#include "workload.hpp"

#include <climits>
#include <iterator>
#include <memory>
#include <utility>

#include "../ranks/support/collective.hpp"
#include "messages.hpp"

namespace ranks {
namespace {

ferry_status make_random_subgroup(ferry_comm parent, Dice& dice, ferry_comm* child) {
  std::vector<int> members;
  for (int rank = 0; rank < ferry_size(parent); ++rank) {
    if (!dice.one_in(3)) members.push_back(rank);
  }
  if (members.empty()) return ferry_comm_split_blocks(parent, 1, child);
  return ferry_comm_subgroup(parent, members.data(), members.size(), child);
}

ferry_status make_random_child(ferry_comm parent, uint64_t seed, ferry_comm* child) {
  Dice dice(seed);
  if (dice.one_in(4)) return ferry_comm_dup(parent, child);
  if (dice.one_in(3)) return make_random_subgroup(parent, dice, child);
  Dice own(mix(seed, static_cast<uint64_t>(ferry_rank(parent))));
  const int color = own.one_in(8) ? FERRY_NO_COLOR : own.below(2);
  return ferry_comm_split(parent, color, own.below(3), child);
}

}  // namespace

Workload::Workload(ferry_comm comm, const Recipe& recipe, Ledger::Alarm alarm)
    : recipe_(recipe),
      dice_(recipe.seed),
      ledger_(mix(~recipe.seed, static_cast<uint64_t>(ferry_rank(comm))), std::move(alarm)),
      groups_{comm} {}

std::vector<ferry_comm> Workload::groups() const {
  std::vector<ferry_comm> own;
  std::remove_copy(groups_.begin(), groups_.end(), std::back_inserter(own), nullptr);
  return own;
}

// All ranks start the operations in one order, so any of them may block on any.
bool Workload::run_round() {
  if (dice_.one_in(16)) regroup();
  for (int left = 1 + dice_.below(dice_.one_in(16) ? 40 : 6); left > 0; --left, ++operations_) {
    ferry_comm comm = groups_[dice_.one_in(2) ? 0 : dice_.below(groups_.size())];
    const uint64_t seed = dice_.next();
    if (comm != nullptr && !ledger_.has_casualty()) start_operation(comm, seed);
  }
  ledger_.finish_all();
  return !ledger_.has_casualty();
}

void Workload::start_operation(ferry_comm comm, uint64_t seed) {
  Dice dice(seed);
  const auto serial = static_cast<int>(operations_ % (INT_MAX / tags_per_traffic));
  const Traffic traffic{comm, dice.next(), recipe_.largest_bytes, 1 + serial * tags_per_traffic};
  if (dice.one_in(4)) return start_messages(ledger_, traffic);
  if (dice.one_in(16)) return start_race(ledger_, traffic);
  if (!dice.one_in(16)) return start_collective(comm, dice);
  ledger_.start(
      comm, Ledger::Blocking::allowed,
      [comm](ferry_request* request) { return ferry_barrier(comm, request); },
      [](ferry_status status) { expect_ok(status); });
}

void Workload::start_collective(ferry_comm comm, Dice& dice) {
  const int size = ferry_size(comm);
  Call call = random_call(dice.next(), size, recipe_.largest_bytes);
  call.count = dice.count(ferry_dtype_size(call.dtype), recipe_.largest_bytes);
  // Some thresholds are for a block, and some for all of them together.
  if (dice.one_in(3)) call.count = call.count / static_cast<size_t>(size) + dice.below(2U);
  if (dice.one_in(8)) call.idle_rank = dice.below(size);
  const auto collective = std::make_shared<Collective>(comm, call);
  ledger_.start(
      comm, Ledger::Blocking::allowed,
      [&](ferry_request* request) { return collective->post(request); },
      [collective](ferry_status status) { collective->verify(status); });
}

// Replaces a subgroup with a child of an earlier one, which it may outlive.
void Workload::regroup() {
  const size_t place = 1 + dice_.below(groups_.size() - 1);
  ferry_comm parent = groups_[dice_.one_in(2) ? 0 : dice_.below(place)];
  const uint64_t seed = dice_.next();
  if (ferry_comm old = std::exchange(groups_[place], nullptr)) expect_ok(ferry_comm_destroy(old));
  if (parent == nullptr) return;
  const bool made = ledger_.note(parent, make_random_child(parent, seed, &groups_[place]));
  if (made && recipe_.confirms_groups) ledger_.note(parent, ferry_barrier(parent, nullptr));
}

}  // namespace ranks
