#include "store/tcp_store.hpp"

#include "store/rules.hpp"

namespace ferry {
namespace store {
namespace {

// The one key that travels without a "/" before it.
constexpr std::string_view workers_key = "init/";

// A server holds a wait's keys for as long as it lasts, so those go in small batches.
constexpr size_t bytes_in_a_wait = size_t{60} * 1024;
constexpr size_t bytes_in_a_list = size_t{4} << 20;

// Unlike other failures, this leaves the connection usable.
struct StoreFull : Error {
  using Error::Error;
};

// Removes as many keys from the front as fit in one request.
Store::Keys take_batch(Store::Keys& keys, size_t room) {
  constexpr size_t overhead = 40;
  static_assert(bytes_in_a_list / overhead <= most_keys);
  size_t count = 0;
  for (size_t bytes = 0; count < keys.size(); ++count) {
    bytes += overhead + keys[count].size();
    if (bytes > room) break;
  }
  return std::exchange(keys, keys.subspan(count)).first(count);
}

}  // namespace

// A connection, for the length of one call.
class TcpStore::RoundTrip {
 public:
  RoundTrip(ConnectionPool& pool, const Deadline& deadline)
      : deadline_(deadline), limit_(deadline.with_grace()), connection_(pool.take(limit_)) {}

  void finish(ConnectionPool& pool) {
    if (connection_) pool.give_back(std::move(connection_), limit_);
  }

  template <typename Plain>
  RoundTrip& put(Plain plain) {
    put_plain(connection_->output(), plain);
    return *this;
  }
  RoundTrip& value(std::string_view bytes) {
    put_sized(connection_->output(), bytes);
    return *this;
  }
  RoundTrip& key(std::string_view name) {
    put<uint64_t>(name.size() + 1).put('/');
    connection_->output().append(name);
    return *this;
  }
  RoundTrip& keys(Keys names) {
    put<uint64_t>(names.size());
    for (const std::string& name : names) key(name);
    return *this;
  }

  // Sends what has been put, and reads the first reply.
  template <typename Plain>
  Plain ask() {
    connection_->send(limit_);
    return connection_->receive<Plain>(limit_);
  }
  std::string ask_for_value() {
    return connection_->receive_value(static_cast<uint64_t>(ask_for_number()), limit_);
  }
  int64_t ask_for_number() {
    const auto number = ask<int64_t>();
    if (number == perhaps_full) ask_for_count();
    return number;
  }
  // Writes have no reply of their own. This one shows that the server has done them.
  size_t ask_for_count() {
    const auto count = put(Command::num_keys).ask<int64_t>();
    if (count >= 0) return static_cast<size_t>(count);
    throw StoreFull(FERRY_ERR_SYSTEM,
                    join(connection_->name(), " is full: a job's store holds at most ",
                         -static_cast<uint64_t>(count) >> 20, " MiB"));
  }

  // For a check followed by a get of `count` keys, which cannot tell missing from empty by itself.
  template <typename Keep>
  bool ask_for_checked_values(size_t count, Keep keep) {
    const bool present = ask<uint8_t>() == keys_ready;
    try {
      for (size_t index = 0; index < count; ++index) {
        std::string bytes = connection_->receive_value(limit_);
        if (present) keep(std::move(bytes));
      }
    } catch (const Error& error) {
      // Without libuv, PyTorch's server hangs up on a get of a missing key.
      if (present || error.status() != FERRY_ERR_PEER_LOST) throw;
      connection_.reset();
    }
    return present;
  }

  // After a wait has been sent. False, with the wait withdrawn, if it lasts longer than `longest`.
  bool finish_wait(Duration longest) {
    if (connection_->await_reply(deadline_, longest)) {
      return connection_->receive<uint8_t>(limit_) == keys_ready;
    }
    if (deadline_.stop().stop_requested()) return false;
    limit_ = deadline_.with_grace();
    if (put(Command::cancel_wait).ask<uint8_t>() == wait_cancelled) return false;
    connection_->receive<uint8_t>(limit_);  // the keys arrived before the cancellation
    return true;
  }

 private:
  const Deadline& deadline_;
  Deadline limit_;  // for replies that do not wait for keys
  std::unique_ptr<Connection> connection_;
};

// A server that refuses a request hangs up. `explain` throws if it can tell why.
template <typename Body, typename Explain>
auto TcpStore::round_trip(const Deadline& deadline, Body body, Explain explain) {
  try {
    RoundTrip trip(pool_, deadline);
    try {
      auto result = body(trip);
      trip.finish(pool_);
      return result;
    } catch (const StoreFull&) {
      trip.finish(pool_);
      throw;
    }
  } catch (const Error& error) {
    if (error.status() != FERRY_ERR_PEER_LOST) throw;
    explain();
    pool_.mark_lost(error);
    throw;
  }
}

template <typename Body>
auto TcpStore::round_trip(const Deadline& deadline, Body body) {
  return round_trip(deadline, body, [] {});
}

void TcpStore::set(std::string_view key, std::string_view value, const Deadline& deadline) {
  check_key(key);
  check_value(key, value.size());
  round_trip(deadline, [&](RoundTrip& server) {
    return server.put(Command::set).key(key).value(value).ask_for_count();
  });
}

void TcpStore::append(std::string_view key, std::string_view value, const Deadline& deadline) {
  check_key(key);
  check_value(key, value.size());
  const auto request = [&](RoundTrip& server) {
    return server.put(Command::append).key(key).value(value).ask_for_count();
  };
  round_trip(deadline, request,
             [&] { check_value(key, find(key, deadline).value_or("").size() + value.size()); });
}

int64_t TcpStore::add(std::string_view key, int64_t amount, const Deadline& deadline) {
  check_key(key);
  const auto request = [&](RoundTrip& server) {
    return server.put(Command::add).key(key).put(amount).ask_for_number();
  };
  return round_trip(deadline, request,
                    [&] { sum_of(key, find(key, deadline).value_or(""), amount); });
}

std::string TcpStore::compare_set(std::string_view key, std::string_view expected,
                                  std::string_view desired, const Deadline& deadline) {
  check_key(key);
  check_value(key, std::max(expected.size(), desired.size()));
  return round_trip(deadline, [&](RoundTrip& server) {
    return server.put(Command::compare_set).key(key).value(expected).value(desired).ask_for_value();
  });
}

bool TcpStore::erase(std::string_view key, const Deadline& deadline) {
  check_key(key);
  return round_trip(deadline, [&](RoundTrip& server) {
    return server.put(Command::erase).key(key).ask<int64_t>() != 0;
  });
}

// As single sets, which have no limit on their number or their total size.
void TcpStore::multi_set(Keys keys, Values values, const Deadline& deadline) {
  check_pairs(keys, values);
  round_trip(deadline, [&](RoundTrip& server) {
    for (size_t index = 0; index < keys.size(); ++index) {
      server.put(Command::set).key(keys[index]).value(values[index]);
    }
    return server.ask_for_count();
  });
}

std::optional<std::string> TcpStore::find(std::string_view key, const Deadline& deadline) {
  check_key(key);
  return round_trip(deadline, [&](RoundTrip& server) {
    std::optional<std::string> found;
    server.put(Command::check).put<uint64_t>(1).key(key).put(Command::get).key(key);
    server.ask_for_checked_values(1, [&](std::string value) { found = std::move(value); });
    return found;
  });
}

bool TcpStore::check(Keys keys, const Deadline& deadline) {
  check_keys(keys);
  return round_trip(deadline, [&](RoundTrip& server) {
    while (!keys.empty()) {
      server.put(Command::check).keys(take_batch(keys, bytes_in_a_list));
      if (server.ask<uint8_t>() != keys_ready) return false;
    }
    return true;
  });
}

size_t TcpStore::num_keys(const Deadline& deadline) {
  return round_trip(deadline, [](RoundTrip& server) { return server.ask_for_count(); });
}

bool TcpStore::await(Keys keys, const Deadline& deadline) {
  check_keys(keys);
  return unless_stopped(deadline, [&] {
    while (!keys.empty()) {
      if (!await_batch(take_batch(keys, bytes_in_a_wait), deadline)) return false;
    }
    return true;
  });
}

// Only a check proves that the keys exist. When a compare_set names a missing key, PyTorch's libuv
// server ends the waits for it even if nothing is written, and its older server ends none even if
// something is.
bool TcpStore::await_batch(Keys keys, const Deadline& deadline) {
  bool woken = false;
  for (Duration longest = 1s;; longest = std::min(2 * longest, longest_wait_)) {
    const bool last_try = deadline.passed();
    bool present = false;
    try {
      woken = round_trip(deadline, [&](RoundTrip& server) {
        server.put(Command::check).keys(keys).put(Command::wait).keys(keys);
        woken = present = server.ask<uint8_t>() == keys_ready;
        return server.finish_wait(longest);
      });
    } catch (const Error& error) {
      // A server may well end right after the key that its clients were waiting for.
      if (error.status() == FERRY_ERR_PEER_LOST && woken) return true;
      throw;
    }
    if (present || last_try || deadline.stop().stop_requested()) return present;
  }
}

std::vector<std::string> TcpStore::multi_get(Keys keys, const Deadline& deadline) {
  check_keys(keys);
  std::vector<std::string> values;
  values.reserve(keys.size());
  const auto keep = [&](std::string value) { values.push_back(std::move(value)); };
  while (!keys.empty()) {
    const Keys batch = take_batch(keys, bytes_in_a_list);
    const auto request = [&](RoundTrip& server) {
      server.put(Command::check).keys(batch).put(Command::multi_get).keys(batch);
      return server.ask_for_checked_values(batch.size(), keep);
    };
    if (!check(batch, deadline)) wait(batch, deadline);
    while (!round_trip(deadline, request)) wait(batch, deadline);
  }
  return values;
}

void TcpStore::join_workers(const Deadline& deadline) { add_workers(1, deadline); }

void TcpStore::wait_for_workers(int workers, const Deadline& deadline) {
  Backoff backoff(200us, 10ms);
  for (int64_t joined = 0; (joined = add_workers(0, deadline)) < workers;) {
    if (backoff.pause(deadline)) continue;
    time_out(deadline, join(workers, " workers to join ", name(), ": ", joined, " did"));
  }
}

int64_t TcpStore::add_workers(int64_t arriving, const Deadline& deadline) {
  return round_trip(deadline, [&](RoundTrip& server) {
    return server.put(Command::add).value(workers_key).put(arriving).ask<int64_t>();
  });
}

}  // namespace store

std::shared_ptr<Store> open_tcp_store(const TcpAddress& address, const std::string& token,
                                      const Deadline& deadline, const Badge& badge) {
  return std::make_shared<store::TcpStore>(address, token, deadline, badge);
}

}  // namespace ferry
