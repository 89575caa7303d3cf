#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/error.hpp"
#include "store/connection.hpp"

namespace ferry::store {

// Connections to one server. Each call takes one for itself, so a wait holds up no other thread.
class ConnectionPool {
 public:
  // Opens the first connection, retrying until the server is up.
  ConnectionPool(const TcpAddress& address, Credentials credentials, const Deadline& deadline);

  const std::string& name() const { return name_; }

  std::unique_ptr<Connection> take(const Deadline& deadline);
  void give_back(std::unique_ptr<Connection> connection, const Deadline& deadline);
  void close_idle();
  // Makes every later call fail with this error. A new server on the port would not have the keys.
  void mark_lost(const Error& error);

 private:
  void connect_first(const TcpAddress& address, Duration time_limit, const Deadline& deadline);

  const std::string name_;
  const Credentials credentials_;
  SocketAddress address_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
  Failure lost_;
};

}  // namespace ferry::store
