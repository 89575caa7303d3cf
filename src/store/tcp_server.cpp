// The server's thread: moves bytes between the sockets and the service, and drops stalled clients.
#include "store/tcp_server.hpp"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/signals_blocked.hpp"
#include "store/service.hpp"
#include "store/socket.hpp"
#include "store/spinner.hpp"

namespace ferry {
namespace store {
namespace {

constexpr size_t read_window = size_t{64} * 1024;
// Stalls are counted in timer ticks, not by the clock, so that suspending the job drops no client.
constexpr int ticks_to_stall = 10;
// For a client that holds an overflow slot while others wait for one.
constexpr int ticks_to_stall_in_a_slot = 1;
// A client that moves fewer bytes than this in all those ticks counts as stalled.
constexpr size_t least_progress = 4096;
// After this many writes to one client, the server turns to the others.
constexpr int most_writes_in_a_row = 16;
constexpr Duration return_allowance = 5s;

struct Client : Session {
  // Its part in the overflow slots of ServerLimits.
  enum class Slot { none, queued, held };

  Descriptor socket;
  uint32_t watched = EPOLLIN;
  std::string input;       // received, but not yet served
  size_t large_bytes = 0;  // what its large request counts against the server's limit
  Slot slot = Slot::none;
  int ticks = 0;  // since it last made progress
  size_t moved = 0;
  bool counted = false;  // whether linger waits for this client to leave

  // Whether it is in the middle of its handshake, a request or a reply.
  bool is_unfinished() const {
    return stage != Stage::admitted || !input.empty() || !outbox.empty();
  }

  void note_progress(size_t bytes) {
    moved += bytes;
    if (moved < least_progress && is_unfinished()) return;
    moved = 0;
    ticks = 0;
  }

  // Writes once. Returns false, with errno set, if the socket took nothing.
  bool flush() {
    const std::string_view bytes = outbox.next();
    const ssize_t put = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (put < 0) return false;
    outbox.sent(static_cast<size_t>(put));
    note_progress(static_cast<size_t>(put));
    return true;
  }
};

bool must_try_later() { return errno == EAGAIN || errno == EINTR; }

class Server final : public TcpServer {
 public:
  Server(const TcpAddress& address, const std::string& token, const ServerLimits& limits)
      : limits_(limits),
        listener_(listen_on(address)),
        address_(local_address(listener_).numeric()),
        service_(token, limits.capacity) {
    if (!events_.valid() || !stop_.valid()) fail_with_errno("start the store's server");
    // Without them, this process's own client would never be accepted.
    require_free_descriptors(2, "a store's server and its first client");
    watch(EPOLL_CTL_ADD, listener_, EPOLLIN);
    watch(EPOLL_CTL_ADD, stop_, EPOLLIN);
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "ferry-store");
  }

  ~Server() override {
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }

  TcpAddress address() const override { return address_; }

  bool linger(const Deadline& deadline) override {
    std::unique_lock hold(mutex_);
    const auto all_left = [&] { return admitted_ == 0 && (refused_ == 0 || return_by_.passed()); };
    return deadline.in_slices([&](Duration most) {
      return emptied_.wait_for(hold, deadline.stop(), std::min(most, Deadline::longest_slice),
                               all_left);
    });
  }

  void seal(std::span<const std::string> badge_names) override {
    const std::lock_guard hold(serving_);
    service_.seal(badge_names);
    for (const auto& [number, client] : clients_) {
      // The server's thread sees the hang-up and drops the client.
      if (client.counted && !service_.access().admits(client.handshake))
        shutdown(number, SHUT_RDWR);
    }
  }

  void announce_end() override {
    const std::lock_guard hold(serving_);
    service_.access().announce_end();
  }

 private:
  void run() {
    try {
      while (run_once()) {
      }
    } catch (...) {
      warn(join("the store's server at ", address_.text(), " stops: ", current_failure().text));
    }
    // Unlike closing, this also ends the sockets that a forked child holds.
    shutdown(listener_.get(), SHUT_RDWR);
    const std::lock_guard hold(serving_);
    while (!clients_.empty()) drop(clients_.begin()->second);
  }

  Duration tick() const { return limits_.stall / ticks_to_stall; }

  std::span<const epoll_event> next_events() {
    int count = 0;
    const auto arrived = [&](int milliseconds = 0) {
      count =
          epoll_wait(events_.get(), ready_.data(), static_cast<int>(ready_.size()), milliseconds);
      if (count < 0 && errno != EINTR) fail_with_errno("wait for clients");
      return count > 0;
    };
    const int timeout = ticking_ ? static_cast<int>(tick() / 1ms) + 1 : -1;
    if (!spinner_.spin(arrived) && !arrived(timeout)) return {};
    return {ready_.data(), static_cast<size_t>(count)};
  }

  bool run_once() {
    bool running = true;
    const std::span<const epoll_event> events = next_events();
    const std::lock_guard hold(serving_);
    for (const epoll_event& event : events) {
      if (event.data.fd == stop_.get()) {
        running = false;
      } else if (event.data.fd == listener_.get()) {
        accept_clients();
      } else if (const auto found = clients_.find(event.data.fd); found != clients_.end()) {
        serve_client(found->second, event.events);
      }
      while (Session* woken = service_.take_woken()) serve_client(static_cast<Client&>(*woken), 0);
    }
    if (ticking_ && Clock::now() - last_tick_ >= tick()) count_tick();
    resume_queued_clients();
    return running;
  }

  void watch(int action, const Descriptor& descriptor, uint32_t events) {
    epoll_event event{events, {.fd = descriptor.get()}};
    if (epoll_ctl(events_.get(), action, descriptor.get(), &event) != 0)
      fail_with_errno("watch a socket");
  }

  void accept_clients() {
    for (size_t taken = 0; taken < ready_.size(); ++taken) {
      Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!socket.valid()) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
          pause_accepting();
        return;
      }
      tune_connection(socket);
      watch(EPOLL_CTL_ADD, socket, EPOLLIN);
      const int number = socket.get();
      clients_[number].socket = std::move(socket);
      start_ticking();
    }
  }

  // New clients wait in the kernel's queue until one leaves, or the next tick.
  void pause_accepting() {
    const int code = errno;
    if (!std::exchange(warned_, true)) {
      warn(join("the store's server at ", address_.text(), " has ", clients_.size(),
                " clients, and more must wait: ", error_text(code), " (see ulimit -n)"));
    }
    set_accepting(false);
    start_ticking();
  }

  void set_accepting(bool accepting) {
    if (std::exchange(accepting_, accepting) == accepting) return;
    watch(EPOLL_CTL_MOD, listener_, accepting ? uint32_t{EPOLLIN} : 0);
  }

  void serve_client(Client& client, uint32_t events) {
    try {
      const bool readable = events & EPOLLIN && client.watched == EPOLLIN;
      if (!readable && events & (EPOLLERR | EPOLLHUP)) return drop(client);
      if ((readable && !receive(client)) || !reply(client)) return drop(client);
      update_events(client);
    } catch (...) {
      client.flush();  // a refusal, or the replies to its earlier requests
      if (client.counted) expect_return();
      drop(client);
    }
  }

  // A refused client connects again to learn why, and has not left meanwhile.
  void expect_return() {
    const std::lock_guard hold(mutex_);
    refused_ = return_by_.passed() ? 1 : refused_ + 1;
    return_by_ = Deadline(return_allowance);
  }

  // receive and reply return false if the client has gone.
  bool receive(Client& client) {
    const ssize_t got = recv(client.socket.get(), buffer_.data(), buffer_.size(), 0);
    if (got <= 0) return got < 0 && must_try_later();
    std::string_view bytes(buffer_.data(), static_cast<size_t>(got));
    if (client.input.empty()) bytes.remove_prefix(service_.serve(client, bytes));
    client.input.append(bytes);
    client.note_progress(static_cast<size_t>(got));
    return true;
  }

  bool reply(Client& client) {
    for (int writes = 0;; ++writes) {
      client.input.erase(0, service_.serve(client, client.input));
      if (client.stage == Session::Stage::admitted) set_counted(client, true);
      if (client.outbox.empty() || writes == most_writes_in_a_row) return true;
      if (!client.flush()) return must_try_later();
    }
  }

  // Decides what to wait for. A client that does not take its replies is not read from.
  void update_events(Client& client) {
    account_for_large_request(client);
    uint32_t wanted = client.slot == Client::Slot::queued ? 0 : uint32_t{EPOLLIN};
    if (!client.outbox.empty()) wanted = EPOLLOUT;
    if (std::exchange(client.watched, wanted) != wanted)
      watch(EPOLL_CTL_MOD, client.socket, wanted);
    client.note_progress(0);
    if (client.is_unfinished()) start_ticking();
  }

  // A client is charged for the bytes that it has sent, and needs a slot only to send more while
  // memory is short. So one that stalls keeps nobody waiting until the limit is reached.
  void account_for_large_request(Client& client) {
    if (client.input.size() >= read_window) {
      const size_t bytes = std::max(client.large_bytes, client.input.size());
      large_bytes_ += bytes - std::exchange(client.large_bytes, bytes);
      if (memory_is_short() && client.slot == Client::Slot::none && client.outbox.empty()) {
        queued_.push_back(&client);
        client.slot = Client::Slot::queued;
      }
    } else if (client.large_bytes > 0 && client.outbox.empty()) {
      // Not before now, since the reply can hold as much memory as the request did.
      client.input.shrink_to_fit();
      end_large_request(client);
    }
  }

  bool memory_is_short() const { return large_bytes_ >= limits_.large_request_bytes; }

  void resume_queued_clients() {
    while (!queued_.empty() && (!memory_is_short() || slots_held_ < limits_.overflow_slots)) {
      Client& client = *queued_.front();
      queued_.pop_front();
      client.slot = memory_is_short() ? Client::Slot::held : Client::Slot::none;
      if (client.slot == Client::Slot::held) ++slots_held_;
      client.ticks = 0;
      update_events(client);
    }
  }

  void end_large_request(Client& client) {
    large_bytes_ -= std::exchange(client.large_bytes, 0);
    if (client.slot == Client::Slot::held) --slots_held_;
    if (client.slot == Client::Slot::queued) queued_.remove(&client);
    client.slot = Client::Slot::none;
  }

  void start_ticking() {
    if (!std::exchange(ticking_, true)) last_tick_ = Clock::now();
  }

  void count_tick() {
    ticking_ = false;
    set_accepting(true);
    for (auto entry = clients_.begin(); entry != clients_.end();) {
      Client& client = (entry++)->second;
      if (!client.is_unfinished()) continue;
      start_ticking();
      if (client.watched == 0) continue;  // it is queued for a slot, which is not its fault
      const bool blocks_others = client.slot == Client::Slot::held && !queued_.empty();
      if (++client.ticks > (blocks_others ? ticks_to_stall_in_a_slot : ticks_to_stall))
        drop(client);
    }
  }

  void drop(Client& client) {
    const int number = client.socket.get();
    set_counted(client, false);
    service_.forget(client);
    end_large_request(client);
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, number, nullptr);
    shutdown(number, SHUT_RDWR);
    clients_.erase(number);
    set_accepting(true);
  }

  void set_counted(Client& client, bool counted) {
    if (std::exchange(client.counted, counted) == counted) return;
    const std::lock_guard hold(mutex_);
    admitted_ += counted ? 1 : -1;
    if (counted && refused_ > 0) --refused_;
    if (admitted_ == 0) emptied_.notify_all();
  }

  const ServerLimits limits_;
  const Descriptor listener_;
  const TcpAddress address_;
  const Descriptor events_{epoll_create1(EPOLL_CLOEXEC)};
  const Descriptor stop_{eventfd(0, EFD_CLOEXEC)};

  std::mutex serving_;  // guards service_ and clients_
  Service service_;
  std::unordered_map<int, Client> clients_;

  // Only the server's thread uses these.
  std::list<Client*> queued_;
  size_t large_bytes_ = 0;
  size_t slots_held_ = 0;
  bool accepting_ = true;
  bool warned_ = false;
  bool ticking_ = false;
  Instant last_tick_;
  Spinner spinner_;
  std::array<epoll_event, 256> ready_{};
  std::array<char, read_window> buffer_{};

  std::mutex mutex_;
  std::condition_variable_any emptied_;
  int admitted_ = 0;
  int refused_ = 0;  // and not back yet
  Deadline return_by_{0s};

  std::thread thread_;
};

}  // namespace

std::shared_ptr<TcpServer> start_server(const TcpAddress& address, const std::string& token,
                                        const ServerLimits& limits) {
  check_endpoint(address, 0, token);
  return std::make_shared<Server>(address, token, limits);
}

}  // namespace store

std::shared_ptr<TcpServer> serve_tcp_store(const TcpAddress& address, const std::string& token) {
  return store::start_server(address, token, {});
}

std::shared_ptr<TcpServer> serve_job_store(const TcpAddress& address, const std::string& token,
                                           int ranks) {
  // Each rank's share is several times what a start needs.
  const size_t capacity = (size_t{256} << 20) + static_cast<size_t>(ranks) * (size_t{64} << 10);
  return store::start_server(address, token, {.capacity = capacity});
}

}  // namespace ferry
