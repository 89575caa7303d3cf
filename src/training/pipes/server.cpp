#include "training/pipes/server.hpp"

#include <map>

#include "training/pipes/queue.hpp"

namespace ferry::pipes {
namespace {

constexpr Duration retry_pause = 1ms;

class Server {
 public:
  Server(ServerEnd& end, const Source& source, std::span<const int> clients) : end_(end) {
    for (const int client : clients) sessions_.try_emplace(client, source, client);
    turns_.reserve(clients.size());
  }

  void run(Duration patience) {
    Instant last_progress = AwakeClock::now();
    for (Duration pause = patience; !sessions_.empty();) {
      const bool heard = within(pause, [&](Duration most) { return take_requests(most); });
      if (give_each_a_turn() || heard) {
        last_progress = AwakeClock::now();
        pause = turns_.empty() ? patience : 0s;
      } else if (AwakeClock::now() - last_progress < patience) {
        pause = retry_pause;
      } else {
        give_up(patience);
      }
    }
  }

 private:
  struct Session {
    Session(const Source& source, int client) : copy(source, client) {}
    SourceCopy copy;
    Queue<Request> pending;
    size_t void_reads = 0;  // among this many at the front, which a reset or close has overtaken
  };

  // Takes all requests that have arrived, so that a reset or close cancels the reads queued before
  // it.
  bool take_requests(Duration pause) {
    bool heard = false;
    while (const std::optional<ServerEnd::Arrival> arrival = end_.receive(heard ? 0s : pause)) {
      heard = true;
      const Request& request = arrival->request;
      Session& session = sessions_.at(arrival->client);
      if (request.verb == Verb::open) session.pending.reserve(request.key);
      if (request.verb == Verb::reset || request.verb == Verb::close) {
        session.void_reads = session.pending.size();
      }
      if (session.pending.empty()) turns_.push(arrival->client);
      session.pending.push(request);
    }
    return heard;
  }

  // Returns whether any client got a response.
  bool give_each_a_turn() {
    bool answered = false;
    for (size_t left = turns_.size(); left > 0; --left) {
      const int client = turns_.pop();
      Session& session = sessions_.at(client);
      if (try_to_answer(client, session)) {
        answered = true;
        if (session.void_reads > 0) --session.void_reads;
        if (session.pending.pop().verb == Verb::close) {
          sessions_.erase(client);
          continue;
        }
      }
      if (!session.pending.empty()) turns_.push(client);
    }
    return answered;
  }

  bool try_to_answer(int client, Session& session) {
    const Request& request = session.pending.front();
    const bool is_read = request.verb == Verb::next || request.verb == Verb::get;
    try {
      const Reply reply =
          is_read && session.void_reads > 0 ? Reply{} : session.copy.answer(request);
      if (reply.response.kind == FERRY_ITEM_NOT_READY) return false;
      end_.send(client, request.slot, reply);
    } catch (...) {
      end_.send(client, request.slot, session.copy.answer_with_failure());
    }
    return true;
  }

  [[noreturn]] void give_up(Duration patience) {
    const int client = turns_.empty() ? sessions_.begin()->first : turns_.front();
    fail(FERRY_ERR_TIMEOUT, "the pipe's server timed out after ", to_seconds(patience), " s: ",
         turns_.empty() ? "nothing was asked of it, and the pipe is still open on rank "
                        : "its source is not ready for rank ",
         client, sessions_.size() > 1 ? join(", of ", sessions_.size(), " open pipes") : "");
  }

  ServerEnd& end_;
  std::map<int, Session> sessions_;
  Queue<int> turns_;  // the clients that have requests pending
};

}  // namespace

void serve(ServerEnd& end, const Source& source, std::span<const int> clients, Duration patience) {
  Server(end, source, clients).run(patience);
}

}  // namespace ferry::pipes
