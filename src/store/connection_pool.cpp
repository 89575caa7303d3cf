#include "store/connection_pool.hpp"

#include "store/rules.hpp"

namespace ferry::store {

ConnectionPool::ConnectionPool(const TcpAddress& address, Credentials credentials,
                               const Deadline& deadline)
    : name_("the store at " + address.text()), credentials_(std::move(credentials)) {
  check_endpoint(address, 1, credentials_.token);
  Backoff backoff(1ms, 250ms);
  for (Duration time_limit = 4s;;) {
    try {
      connect_first(address, time_limit, deadline);
      return;
    } catch (const Error& error) {
      const bool silent = error.status() == FERRY_ERR_TIMEOUT;
      if (!silent && error.status() != FERRY_ERR_PEER_LOST) throw;
      if (silent) time_limit = std::min<Duration>(2 * time_limit, 1h);
      if (backoff.pause(deadline)) continue;
      time_out(deadline, silent ? name_ + " to answer" : join("a server (", error.what(), ")"));
    }
  }
}

// Each of the host's addresses gets `time_limit`, so that a silent one does not hide the others.
void ConnectionPool::connect_first(const TcpAddress& address, Duration time_limit,
                                   const Deadline& deadline) {
  Failure failure{FERRY_ERR_PEER_LOST, address.host + " has no address"};
  for (const SocketAddress& candidate : resolve(address)) {
    try {
      const Deadline attempt(std::min(time_limit, deadline.left()), deadline.stop());
      idle_.push_back(
          std::make_unique<Connection>(candidate, credentials_, name_, attempt.with_grace()));
      address_ = candidate;
      return;
    } catch (const Error& error) {
      if (error.status() != FERRY_ERR_PEER_LOST && error.status() != FERRY_ERR_TIMEOUT) throw;
      if (failure.status != FERRY_ERR_TIMEOUT) failure = current_failure();
    }
  }
  throw Error(failure.status, failure.text);
}

std::unique_ptr<Connection> ConnectionPool::take(const Deadline& deadline) {
  {
    const std::lock_guard hold(mutex_);
    if (lost_) throw Error(lost_.status, lost_.text);
    if (!idle_.empty()) {
      std::unique_ptr<Connection> connection = std::move(idle_.back());
      idle_.pop_back();
      return connection;
    }
  }
  return std::make_unique<Connection>(address_, credentials_, name_, deadline);
}

void ConnectionPool::give_back(std::unique_ptr<Connection> connection, const Deadline& deadline) {
  if (deadline.stop().stop_requested()) return;  // that may have shut its socket
  const std::lock_guard hold(mutex_);
  idle_.push_back(std::move(connection));
}

void ConnectionPool::close_idle() {
  const std::lock_guard hold(mutex_);
  idle_.clear();
}

void ConnectionPool::mark_lost(const Error& error) {
  const std::lock_guard hold(mutex_);
  if (!lost_) lost_ = {error.status(), error.what()};
  idle_.clear();
}

}  // namespace ferry::store
