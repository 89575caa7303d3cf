#include "store/connection.hpp"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>

#include "base/error.hpp"
#include "store/rules.hpp"

namespace ferry::store {

Connection::Connection(const SocketAddress& address, const Credentials& credentials,
                       std::string name, const Deadline& deadline)
    : name_(std::move(name)) {
  connect_to(address, deadline);
  let_reads_block_briefly();
  shake_hands(credentials, deadline);
}

// Closing alone would leave it open while a forked child holds it.
Connection::~Connection() { shutdown(socket_.get(), SHUT_RDWR); }

void Connection::connect_to(const SocketAddress& address, const Deadline& deadline) {
  socket_ = open_socket(address);
  if (!socket_.valid() && errno == EAFNOSUPPORT) lose(errno, deadline);
  if (!socket_.valid()) fail_with_errno("open a socket for a store");
  tune_connection(socket_);
  if (connect(socket_.get(), address.get(), address.length) != 0 && errno != EINPROGRESS) {
    lose(errno, deadline);
  }
  if (!await_socket(POLLOUT, deadline)) time_out(deadline, name_);
  int code = 0;
  socklen_t length = sizeof code;
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &code, &length);
  if (code != 0) lose(code, deadline);

  // With no server yet, the kernel may pick the server's port for this socket and join it to
  // itself.
  if (local_address(socket_).numeric().text() == address.numeric().text()) {
    const linger free_the_port{1, 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &free_the_port, sizeof free_the_port);
    lose(ECONNREFUSED, deadline);
  }
}

// Most replies arrive within this timeout, so a blocking recv saves the call of poll.
void Connection::let_reads_block_briefly() {
  const timeval limit{0, 20'000};
  if (setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0 ||
      fcntl(socket_.get(), F_SETFL, 0) != 0) {
    fail_with_errno("set up a socket for a store");
  }
}

// Asks for the number of keys, since older PyTorch servers have no ping.
void Connection::shake_hands(const Credentials& credentials, const Deadline& deadline) {
  if (!credentials.token.empty()) {
    put_plain(output_, Command::token);
    put_sized(output_, credentials.token);
  }
  if (!credentials.badge.text().empty()) {
    put_plain(output_, Command::badge);
    put_sized(output_, credentials.badge.text());
  }
  put_plain(output_, Command::validate);
  put_plain(output_, validation_number);
  put_plain(output_, Command::num_keys);
  send(deadline);
  const auto reply = receive<int64_t>(deadline);
  if (reply == token_needed) fail(FERRY_ERR_INVALID, name_, " needs a token");
  if (reply == token_wrong) fail(FERRY_ERR_INVALID, name_, " has another token");
  if (reply == token_unexpected) fail(FERRY_ERR_INVALID, name_, " has no token, but one was given");
  if (reply == sealed || reply == sealed_and_ending) {
    throw ShutOut(name_ + " serves only the ranks that have met there", reply == sealed_and_ending);
  }
  if (reply < 0 || reply > UINT32_MAX) {
    fail(FERRY_ERR_INVALID, "what answers for ", name_, " is some other program");
  }
}

void Connection::send(const Deadline& deadline) {
  for (std::string_view rest = output_; !rest.empty();) {
    const ssize_t put =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (put >= 0) {
      rest.remove_prefix(static_cast<size_t>(put));
    } else if (errno != EAGAIN && errno != EINTR) {
      lose(errno, deadline);
    } else if (!await_socket(POLLOUT, deadline)) {
      time_out(deadline, name_);
    }
  }
  output_.clear();
  if (output_.capacity() > buffer_.size()) output_.shrink_to_fit();
}

std::string Connection::receive_value(uint64_t length, const Deadline& deadline) {
  // PyTorch's server lets appends pass the limit on values, so this only rules out nonsense.
  constexpr uint64_t largest = uint64_t{1} << 30;
  if (length > largest) lose(EPROTO, deadline);
  std::string value(length, '\0');
  receive_bytes(value.data(), value.size(), deadline);
  return value;
}

bool Connection::await_reply(const Deadline& deadline, Duration longest) {
  return !unread_.empty() || await_socket(POLLIN, deadline, longest);
}

void Connection::receive_bytes(char* target, size_t bytes, const Deadline& deadline) {
  for (size_t done = 0; done < bytes;) {
    if (!unread_.empty()) {
      const size_t copied = unread_.copy(target + done, bytes - done);
      unread_.remove_prefix(copied);
      done += copied;
    } else if (bytes - done >= buffer_.size()) {
      done += receive_some(target + done, bytes - done, deadline);
    } else {
      unread_ = {buffer_.data(), receive_some(buffer_.data(), buffer_.size(), deadline)};
    }
  }
}

size_t Connection::receive_some(char* target, size_t most, const Deadline& deadline) {
  ssize_t got = 0;
  const auto arrived = [&](int flags = MSG_DONTWAIT) {
    got = recv(socket_.get(), target, most, flags);
    if (got == 0) lose(ECONNRESET, deadline);
    if (got < 0 && errno != EAGAIN && errno != EINTR) lose(errno, deadline);
    return got > 0;
  };
  for (bool done = spinner_.spin(arrived) || arrived(0); !done; done = arrived()) {
    if (!await_socket(POLLIN, deadline)) time_out(deadline, name_);
  }
  return static_cast<size_t>(got);
}

bool Connection::await_socket(short events, const Deadline& deadline, Duration longest) {
  const std::stop_callback interrupt(deadline.stop(), [&] { shutdown(socket_.get(), SHUT_RDWR); });
  for (const Instant end = Clock::now() + longest;;) {
    const Duration left =
        std::clamp<Duration>(std::min(deadline.slice(), end - Clock::now()), 0s, 1h);
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(left).count();
    pollfd watched{socket_.get(), events, 0};
    const int ready = poll(&watched, 1, static_cast<int>(timeout));
    if (ready < 0 && errno != EINTR) fail_with_errno("wait for a store");
    if (deadline.stop().stop_requested()) return false;
    if (ready > 0 || timeout == 0) return ready > 0;
  }
}

void Connection::lose(int code, const Deadline& deadline) const {
  if (deadline.stop().stop_requested()) time_out(deadline, name_);
  fail(FERRY_ERR_PEER_LOST, "cannot reach ", name_, ": ", error_text(code));
}

}  // namespace ferry::store
