// Both kinds of local server have a thread, which either serves or forks the child and waits for
// it. Linux ties a child's life to the thread that forked it, and the application's threads may end
// at any time.
#include "training/pipes/local.hpp"

#include <array>
#include <thread>

#include "base/signals_blocked.hpp"
#include "training/pipes/child.hpp"
#include "training/pipes/mailbox.hpp"
#include "training/pipes/server.hpp"

namespace ferry::pipes {
namespace {

constexpr Duration time_to_end = 3s;

// Shared with the thread, which outlives the client if its source does not return.
struct LocalServer {
  LocalServer(Host where, const Source& served) : host(where), source(served) {}

  void run() {
    const auto work = [&] {
      try {
        serve(mailbox, source, std::array{0}, forever);
      } catch (...) {
        mailbox.note_last_failure(current_failure());
      }
    };
    try {
      std::string ending = "the thread has ended";
      if (host == Host::process) {
        ending = child.run(work);
      } else {
        work();
      }
      const Failure own = mailbox.last_failure();
      mailbox.end_server(
          own ? own : Failure{FERRY_ERR_PEER_LOST, "the pipe's server is lost: " + ending});
    } catch (...) {
      mailbox.end_server(current_failure());
    }
  }

  const Host host;
  const Source source;
  Mailbox mailbox;
  Child child;
};

class LocalEnd final : public ClientEnd {
 public:
  LocalEnd(Host host, const Source& source) : server_(std::make_shared<LocalServer>(host, source)) {
    // A child inherits this mask, and so survives a preemption signal that is sent to the whole
    // job.
    const SignalsBlocked blocked;
    thread_ = std::thread([server = server_] { server->run(); });
  }

  ~LocalEnd() override {
    server_->child.kill();
    if (ends_within(server_->host == Host::process ? time_to_end : 0s)) {
      thread_.join();
    } else {
      thread_.detach();
    }
  }

  void send(const Request& request) override { server_->mailbox.post(request); }
  std::optional<Reply> await(uint32_t slot, Duration limit) override {
    return server_->mailbox.await(slot, limit);
  }
  void finish() override { ends_within(time_to_end); }
  std::string server_name() const override {
    return server_->host == Host::process ? "its process" : "its thread";
  }

 private:
  bool ends_within(Duration limit) {
    return within(limit, [&](Duration most) { return server_->mailbox.await_server_end(most); });
  }

  std::shared_ptr<LocalServer> server_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<ClientEnd> start_server(Host host, const Source& source) {
  return std::make_unique<LocalEnd>(host, source);
}

}  // namespace ferry::pipes
