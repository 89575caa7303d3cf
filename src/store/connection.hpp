#pragma once

#include <array>
#include <string>

#include "store/protocol.hpp"
#include "store/socket.hpp"
#include "store/spinner.hpp"

namespace ferry::store {

struct Credentials {
  std::string token;  // empty for none
  Badge badge;
};

// A client's socket, used by one thread at a time. After any exception it is out of step with the
// server and must be discarded.
class Connection {
 public:
  // Connects and does the handshake. PEER_LOST if no server is there, INVALID if it turns this
  // client away.
  Connection(const SocketAddress& address, const Credentials& credentials, std::string name,
             const Deadline& deadline);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const std::string& name() const { return name_; }

  // Requests are buffered here, and sent in one write.
  std::string& output() { return output_; }
  void send(const Deadline& deadline);

  template <typename Plain>
  Plain receive(const Deadline& deadline) {
    Plain plain{};
    receive_bytes(reinterpret_cast<char*>(&plain), sizeof plain, deadline);
    return plain;
  }
  std::string receive_value(const Deadline& deadline) {
    return receive_value(receive<uint64_t>(deadline), deadline);
  }
  std::string receive_value(uint64_t length, const Deadline& deadline);
  // False if nothing has arrived by the deadline, or within `longest`.
  bool await_reply(const Deadline& deadline, Duration longest);

 private:
  void connect_to(const SocketAddress& address, const Deadline& deadline);
  void let_reads_block_briefly();
  void shake_hands(const Credentials& credentials, const Deadline& deadline);
  void receive_bytes(char* target, size_t bytes, const Deadline& deadline);
  size_t receive_some(char* target, size_t most, const Deadline& deadline);
  bool await_socket(short events, const Deadline& deadline, Duration longest = forever);
  [[noreturn]] void lose(int code, const Deadline& deadline) const;

  const std::string name_;
  Descriptor socket_;
  Spinner spinner_;
  std::string output_;
  std::array<char, 4096> buffer_{};
  std::string_view unread_;  // within the buffer
};

}  // namespace ferry::store
