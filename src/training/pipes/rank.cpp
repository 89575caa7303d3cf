// A pipe between ranks. The client posts a slot's receive along with its request, so the response
// arrives while the client computes. For a response that is too large for that receive, the server
// sends the header alone, and then the whole response.
#include "training/pipes/rank.hpp"

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "training/pipes/server.hpp"

namespace ferry::pipes {
namespace {

constexpr int request_tag = 0;
constexpr int response_tag(uint32_t slot) { return static_cast<int>(slot) + 1; }

void succeed(ferry_status status) {
  if (status != FERRY_OK) throw Error(status, ferry_last_error());
}

// Unlike ferry_wait, leaves the communicator working when the limit passes.
bool has_finished(ferry_request& request, Duration limit) {
  if (request == nullptr) return true;
  int done = 0;
  succeed(limit > 0s ? ferry_wait_for(&request, to_seconds(limit), &done)
                     : ferry_test(&request, &done));
  return done != 0;
}

struct Order {
  Request request;
  uint64_t room = 0;  // of the receive that awaits the response
};

// One slot, on either side.
struct Parcel {
  Order order;
  std::vector<std::byte> message;  // a Response, then its payload
  ferry_request small = nullptr;   // the client's order, or the head that the server sends alone
  ferry_request large = nullptr;   // the message
  ferry_message got{};

  bool settles(Duration limit) { return has_finished(large, limit) && has_finished(small, limit); }
};

// The pipes' own communicator, and the memory that its requests use.
class Line {
 public:
  explicit Line(ferry_comm parent) { succeed(ferry_comm_dup(parent, &comm_)); }
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;

  ~Line() {
    if (is_gone()) return;
    if (!in_order_) abort("it gave up on a pipe");
    for (auto& [peer, parcels] : *parcels_) {
      for (Parcel& parcel : parcels) {
        ferry_wait(&parcel.small);
        ferry_wait(&parcel.large);
      }
    }
    // If the destroy fails, a peer may still reach the buffers, so they are leaked.
    if (ferry_comm_destroy(comm_) != FERRY_OK) std::ignore = parcels_.release();
  }

  // Collective. Gives the rank of the one member that serves.
  int find_server(bool serving) {
    succeed(ferry_comm_set_stream(comm_, nullptr));
    succeed(ferry_comm_set_name(comm_, "pipe"));
    std::array<int64_t, 2> servers = {serving ? 1 : 0, serving ? ferry_rank(comm_) : 0};
    succeed(ferry_all_reduce(comm_, servers.data(), servers.data(), servers.size(), FERRY_INT64,
                             FERRY_SUM, nullptr));
    if (servers[0] == 1) return static_cast<int>(servers[1]);
    finish();
    fail(FERRY_ERR_MISMATCH, servers[0], " members of comm called ferry_pipe_serve, but one must");
  }

  ferry_comm comm() const { return comm_; }
  bool is_gone() const { return ferry_rank(comm_) < 0; }  // with ferry_finalize
  std::vector<Parcel>& parcels(int peer) { return (*parcels_)[peer]; }
  void finish() { in_order_ = true; }
  void abort(const char* reason) { ferry_comm_abort(comm_, reason); }

 private:
  using Parcels = std::map<int, std::vector<Parcel>>;
  std::unique_ptr<Parcels> parcels_ = std::make_unique<Parcels>();
  ferry_comm comm_ = nullptr;
  bool in_order_ = false;
};

class RankClientEnd final : public ClientEnd {
 public:
  explicit RankClientEnd(ferry_comm comm)
      : line_(comm), server_(line_.find_server(false)), parcels_(line_.parcels(server_)) {}

  void send(const Request& request) override {
    if (request.verb == Verb::open) parcels_.resize(request.key);
    Parcel& parcel = parcels_.at(request.slot);
    parcel.order.request = request;
    if (request.verb == Verb::next || request.verb == Verb::get) parcel.message.resize(room_);
    if (parcel.message.empty()) parcel.message.resize(least_room);
    parcel.order.room = parcel.message.size();
    unless_failed([&] {
      expect_response(parcel);
      succeed(ferry_isend(line_.comm(), &parcel.order, sizeof parcel.order, FERRY_BYTE, server_,
                          request_tag, &parcel.small));
    });
  }

  std::optional<Reply> await(uint32_t slot, Duration limit) override {
    std::optional<Reply> reply;
    unless_failed([&] { reply = collect(parcels_[slot], Clock::now() + limit); });
    return reply;
  }

  void finish() override { line_.finish(); }
  std::string server_name() const override { return join("rank ", server_); }

 private:
  static constexpr size_t least_room = 512;

  // A request that failed reads as finished, so the failure must be remembered here.
  template <typename Step>
  void unless_failed(Step step) {
    if (failure_) throw Error(failure_.status, failure_.text);
    if (line_.is_gone()) fail(FERRY_ERR_PEER_LOST, "Ferry was finalized while this pipe was open");
    try {
      step();
    } catch (const Error&) {
      failure_ = current_failure();
      throw;
    }
  }

  void expect_response(Parcel& parcel) {
    succeed(ferry_irecv(line_.comm(), parcel.message.data(), parcel.message.size(), FERRY_BYTE,
                        server_, response_tag(parcel.order.request.slot), nullptr, &parcel.large));
  }

  std::optional<Reply> collect(Parcel& parcel, Instant deadline) {
    while (parcel.settles(deadline - Clock::now())) {
      const auto response = read_as<Response>(parcel.message);
      const size_t whole = sizeof response + response.length;
      if (whole <= parcel.message.size()) {
        return Reply{response, parcel.message.data() + sizeof response};
      }
      room_ = std::max(room_, room_for(whole));
      parcel.message.resize(room_);
      expect_response(parcel);
    }
    return std::nullopt;
  }

  Line line_;
  const int server_;
  std::vector<Parcel>& parcels_;
  size_t room_ = least_room;  // enough for any item so far
  Failure failure_;
};

class RankServerEnd final : public ServerEnd {
 public:
  RankServerEnd(Line& line, Duration patience)
      : line_(line), patience_(patience), inbox_(line.parcels(FERRY_ANY_SOURCE).emplace_back()) {}

  std::optional<Arrival> receive(Duration limit) override {
    if (inbox_.small == nullptr) {
      succeed(ferry_irecv(line_.comm(), &inbox_.order, sizeof inbox_.order, FERRY_BYTE,
                          FERRY_ANY_SOURCE, request_tag, &inbox_.got, &inbox_.small));
    }
    if (!has_finished(inbox_.small, limit)) return std::nullopt;
    const Request& request = inbox_.order.request;
    std::vector<Parcel>& parcels = line_.parcels(inbox_.got.source);
    if (request.verb == Verb::open) parcels.resize(request.key);
    parcels.at(request.slot).order = inbox_.order;
    return Arrival{inbox_.got.source, request};
  }

  void send(int client, uint32_t slot, const Reply& reply) override {
    Parcel& parcel = line_.parcels(client)[slot];
    settle(client, parcel);  // the client has had the last response, or it would not ask again
    const size_t head = sizeof reply.response;
    const size_t whole = head + reply.response.length;
    if (whole > parcel.message.size()) parcel.message.resize(room_for(whole));
    copy_bytes(parcel.message.data(), bytes_of(reply.response).data(), head);
    copy_bytes(parcel.message.data() + head, reply.data, reply.response.length);
    const auto post = [&](size_t bytes, ferry_request& request) {
      succeed(ferry_isend(line_.comm(), parcel.message.data(), bytes, FERRY_BYTE, client,
                          response_tag(slot), &request));
    };
    if (whole > parcel.order.room) post(head, parcel.small);
    post(whole, parcel.large);
  }

  void finish(std::span<const int> clients) {
    for (const int client : clients) {
      for (Parcel& parcel : line_.parcels(client)) settle(client, parcel);
    }
    int cancelled = 0;
    succeed(ferry_cancel(&inbox_.small, &cancelled));
    line_.finish();
  }

 private:
  void settle(int client, Parcel& parcel) const {
    if (within(patience_, [&](Duration most) { return parcel.settles(most); })) return;
    fail(FERRY_ERR_TIMEOUT, "the pipe's server timed out after ", to_seconds(patience_),
         " s: rank ", client, " has not taken a response");
  }

  Line& line_;
  const Duration patience_;
  Parcel& inbox_;
};

}  // namespace

void serve_ranks(ferry_comm comm, const Source& source, Duration patience) {
  Line line(comm);
  const int self = line.find_server(true);
  try {
    std::vector<int> clients;
    for (int rank = ferry_size(line.comm()); rank-- > 0;) {
      if (rank != self) clients.push_back(rank);
    }
    RankServerEnd end(line, patience);
    serve(end, source, clients, patience);
    end.finish(clients);
  } catch (...) {
    line.abort(current_failure().text.c_str());
    throw;
  }
}

std::unique_ptr<ClientEnd> connect_to_rank(ferry_comm comm) {
  return std::make_unique<RankClientEnd>(comm);
}

}  // namespace ferry::pipes
