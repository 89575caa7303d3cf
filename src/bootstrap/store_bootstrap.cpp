#include "bootstrap/store_bootstrap.hpp"

#include "bootstrap/arrivals.hpp"
#include "bootstrap/packing.hpp"

namespace ferry {
namespace {

// The ranks have met already, so one that takes this long has died.
constexpr Duration longest_exchange = 3min;
// Lets rank 0's report of who is missing come first.
constexpr Duration report_allowance = 3s;
constexpr Duration leaving_limit = 10s;
// A value in a store is at most 8 MiB.
constexpr size_t table_piece_bytes = size_t{4} << 20;

}  // namespace

std::vector<std::string> StoreBootstrap::all_gather(std::string_view mine, Duration timeout) {
  timeout = std::min(timeout, longest_exchange);
  const std::string folder = join(++exchanges_, "/");
  all_present_ = false;
  store_->set(written_.emplace_back(join(folder, rank())), mine, Deadline(timeout, stop_));
  std::string table;
  if (rank() == 0) {
    table = collect(folder, timeout);
    publish(folder + "table", table);
  } else {
    table = fetch(folder + "table", timeout + report_allowance);
  }
  table = unpack_outcome(std::move(table));
  all_present_ = true;
  return unpack_strings(table, static_cast<size_t>(size()));
}

// Gives a packed outcome.
std::string StoreBootstrap::collect(const std::string& folder, Duration timeout) {
  std::vector<std::string> keys;
  keys.reserve(static_cast<size_t>(size()));
  for (int other = 0; other < size(); ++other) keys.push_back(join(folder, other));
  if (!store_->await(keys, Deadline(timeout, stop_))) {
    std::vector<bool> present;
    present.reserve(keys.size());
    for (const std::string& key : keys) {
      present.push_back(store_->check({&key, 1}, queue::promptly()));
    }
    if (std::count(present.begin(), present.end(), false) > 0) {
      return pack_outcome({FERRY_ERR_TIMEOUT, join(name_absentees(present, step_), " within ",
                                                   to_seconds(timeout), " s")});
    }
  }
  return pack_outcome({}, pack_strings(store_->multi_get(keys, Deadline(longest_exchange, stop_))));
}

// Writes the table in pieces, each of which ends with a flag that says whether another follows.
void StoreBootstrap::publish(const std::string& key, std::string_view table) {
  for (int number = 0; !table.empty(); ++number) {
    std::string piece(table.substr(0, table_piece_bytes));
    table.remove_prefix(piece.size());
    piece += table.empty() ? '.' : '+';
    store_->set(written_.emplace_back(join(key, number)), piece, queue::promptly());
  }
}

std::string StoreBootstrap::fetch(const std::string& key, Duration timeout) {
  std::string table;
  for (int number = 0;; ++number) {
    const std::string piece_key = join(key, number);
    if (!store_->await({&piece_key, 1}, Deadline(timeout, stop_))) {
      fail(FERRY_ERR_TIMEOUT, "rank 0 has not ", step_, " within ", to_seconds(timeout), " s");
    }
    table += store_->get(piece_key, Deadline(longest_exchange, stop_));
    const bool more = table.ends_with('+');
    if (!table.empty()) table.pop_back();
    if (!more) return table;
  }
}

void StoreBootstrap::leave() noexcept {
  if (!all_present_) return;
  try {
    const Deadline deadline(leaving_limit);
    const std::string count_key = "left";
    const std::string last_key = "all left";
    if (rank() == 0 && size() > 1) {
      store_->wait({&last_key, 1}, deadline);
      written_.insert(written_.end(), {count_key, last_key});
    }
    for (const std::string& key : written_) store_->erase(key, deadline);
    if (rank() != 0 && store_->add(count_key, 1, deadline) == size() - 1) {
      store_->set(last_key, "", deadline);
    }
  } catch (const std::exception&) {
    return;  // the exchanges are done, and keys left behind do no harm
  }
}

}  // namespace ferry
