// Ping-pong, windowed streams and halo exchange, each written once for all libraries.
#include <mpi.h>

#include <algorithm>
#include <array>

#include "queue.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr size_t default_window = 64;
constexpr size_t default_window_bytes = size_t{64} << 20;
constexpr int data_tag = 0;
constexpr int acknowledgement_tag = 1;

// The messengers have the same members. Messages that are in flight together are listed as
// ferry_p2p, and each messenger has room for that many requests.
class FerryMessenger {
 public:
  FerryMessenger(const Case& c, size_t in_flight)
      : comm_(c.job.comm()),
        type_(c.type.ferry),
        is_queued_(c.job.queue() != nullptr),
        requests_(in_flight) {}

  void send(const void* buffer, size_t count, int peer, int tag) {
    require(ferry_send(comm_, buffer, count, type_, peer, tag));
  }
  void receive(void* buffer, size_t count, int peer, int tag) {
    require(ferry_recv(comm_, buffer, count, type_, peer, tag, nullptr));
  }
  void exchange_singly(const std::vector<ferry_p2p>& messages) {
    // On a stream, each would wait for the one before.
    if (is_queued_) return exchange_batch(messages);
    ferry_request* request = requests_.data();
    for (const ferry_p2p& m : messages) {
      require(
          m.kind == FERRY_SEND
              ? ferry_isend(comm_, m.buffer, m.count, type_, m.peer, m.tag, request++)
              : ferry_irecv(comm_, m.buffer, m.count, type_, m.peer, m.tag, nullptr, request++));
    }
    require(ferry_wait_all(requests_.data(), messages.size()));
  }
  void exchange_batch(const std::vector<ferry_p2p>& messages) {
    require(ferry_batch_isend_irecv(comm_, messages.data(), messages.size(), nullptr));
  }

 private:
  ferry_comm comm_;
  ferry_dtype type_;
  bool is_queued_;
  std::vector<ferry_request> requests_;
};

class MpiMessenger {
 public:
  MpiMessenger(const Case& c, size_t in_flight) : type_(c.type.mpi), requests_(in_flight) {}

  void send(const void* buffer, size_t count, int peer, int tag) {
    MPI_Send(buffer, static_cast<int>(count), type_, peer, tag, MPI_COMM_WORLD);
  }
  void receive(void* buffer, size_t count, int peer, int tag) {
    MPI_Recv(buffer, static_cast<int>(count), type_, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  void exchange_singly(const std::vector<ferry_p2p>& messages) {
    MPI_Request* request = requests_.data();
    for (const ferry_p2p& m : messages) {
      const int count = static_cast<int>(m.count);
      if (m.kind == FERRY_SEND) {
        MPI_Isend(m.buffer, count, type_, m.peer, m.tag, MPI_COMM_WORLD, request++);
      } else {
        MPI_Irecv(m.buffer, count, type_, m.peer, m.tag, MPI_COMM_WORLD, request++);
      }
    }
    MPI_Waitall(static_cast<int>(messages.size()), requests_.data(), MPI_STATUSES_IGNORE);
  }
  void exchange_batch(const std::vector<ferry_p2p>& messages) { exchange_singly(messages); }

 private:
  MPI_Datatype type_;
  std::vector<MPI_Request> requests_;
};

class NcclMessenger {
 public:
  explicit NcclMessenger(const Case& c) : job_(c.job), type_(c.type.ferry) {}

  void send(void* buffer, size_t count, int peer, int tag) {
    transfer(FERRY_SEND, buffer, count, peer, tag);
  }
  void receive(void* buffer, size_t count, int peer, int tag) {
    transfer(FERRY_RECV, buffer, count, peer, tag);
  }
  void exchange_singly(std::span<const ferry_p2p> messages) {
    job_.queue()->nccl()->exchange(messages);
  }
  void exchange_batch(std::span<const ferry_p2p> messages) { exchange_singly(messages); }

 private:
  void transfer(ferry_p2p_kind kind, void* buffer, size_t count, int peer, int tag) {
    exchange_singly(
        std::array{ferry_p2p{kind, buffer, count, type_, peer, tag, nullptr, nullptr, {}}});
  }

  const Job& job_;
  ferry_dtype type_;
};

// Hands Pattern::repeat the messenger of the library that is being timed.
template <typename Pattern>
class PointToPoint final : public Workload {
 public:
  template <typename... Arguments>
  explicit PointToPoint(const Case& c, Arguments... arguments)
      : pattern_(c, arguments...),
        ferry_(c, pattern_.in_flight()),
        mpi_(c, pattern_.in_flight()),
        nccl_(c) {}

  Shape shape(int /*root*/) const override { return pattern_.shape(); }
  Accounting accounting() const override { return pattern_.accounting(); }
  void run(Library library, const Operands& operands, int calls, int /*first_root*/) override {
    if (library == Library::ferry) return pattern_.repeat(ferry_, operands, calls);
    if (library == Library::nccl) return pattern_.repeat(nccl_, operands, calls);
    pattern_.repeat(mpi_, operands, calls);
  }

 private:
  Pattern pattern_;
  FerryMessenger ferry_;
  MpiMessenger mpi_;
  NcclMessenger nccl_;
};

// Every message in flight has a slot of its own in the input or the output.
ferry_p2p message(const Case& c, const Operands& operands, ferry_p2p_kind kind, size_t slot,
                  int peer, int tag) {
  std::byte* base = kind == FERRY_SEND ? operands.in() : operands.out();
  return {kind, base + slot * c.bytes(), c.count, c.type.ferry, peer, tag, nullptr, nullptr, {}};
}

// Between rank r of the lower half and rank r of the upper half.
class PingPong {
 public:
  explicit PingPong(const Case& c)
      : case_(c), peer_((c.job.rank() + c.job.ranks() / 2) % c.job.ranks()) {}

  size_t in_flight() const { return 0; }
  Shape shape() const { return {case_.count, {{case_.count, 0, peer_}}}; }
  Accounting accounting() const { return {.steps = 2, .volume = 1}; }

  template <typename Messenger>
  void repeat(Messenger& messenger, const Operands& operands, int calls) const {
    const size_t bytes = case_.bytes();
    const bool serves = case_.job.rank() < peer_;
    const auto receive = [&] {
      messenger.receive(operands.out(), case_.count, peer_, data_tag);
      operands.consume(bytes);
    };
    for (int i = 0; i < calls; ++i) {
      if (!serves) receive();
      operands.produce(bytes, i);
      messenger.send(operands.in(), case_.count, peer_, data_tag);
      if (serves) receive();
    }
  }

 private:
  Case case_;
  int peer_;
};

// Rank r of the lower half sends a window of messages to rank r of the upper half, which
// acknowledges it or, both ways, sends a window of its own at the same time.
class Stream {
 public:
  Stream(const Case& c, bool both_ways)
      : case_(c),
        pairs_(c.job.ranks() / 2),
        peer_((c.job.rank() + pairs_) % c.job.ranks()),
        window_(choose_window(c)),
        sends_(both_ways || c.job.rank() < pairs_ ? window_ : 0),
        receives_(both_ways || c.job.rank() >= pairs_ ? window_ : 0) {
    messages_.reserve(in_flight());
  }

  size_t in_flight() const { return sends_ + receives_; }
  Shape shape() const { return {sends_ * case_.count, {{receives_ * case_.count, 0, peer_}}}; }
  Accounting accounting() const {
    const double streams = sends_ == receives_ ? 2 * pairs_ : pairs_;
    return {.steps = static_cast<int>(window_), .volume = streams, .messages = streams};
  }

  template <typename Messenger>
  void repeat(Messenger& messenger, const Operands& operands, int calls) {
    list_messages(operands);
    const size_t bytes = case_.bytes();
    for (int i = 0; i < calls; ++i) {
      operands.produce(sends_ * bytes, i);
      messenger.exchange_singly(messages_);
      operands.consume(receives_ * bytes);
      if (sends_ == 0) messenger.send(nullptr, 0, peer_, acknowledgement_tag);
      if (receives_ == 0) messenger.receive(nullptr, 0, peer_, acknowledgement_tag);
    }
  }

 private:
  static size_t choose_window(const Case& c) {
    if (c.options.window) return static_cast<size_t>(*c.options.window);
    const size_t fitting = default_window_bytes / std::max<size_t>(c.bytes(), 1);
    return std::clamp<size_t>(fitting, 2, default_window);
  }

  void list_messages(const Operands& operands) {
    messages_.clear();
    for (size_t slot = 0; slot < receives_; ++slot) {
      messages_.push_back(message(case_, operands, FERRY_RECV, slot, peer_, data_tag));
    }
    for (size_t slot = 0; slot < sends_; ++slot) {
      messages_.push_back(message(case_, operands, FERRY_SEND, slot, peer_, data_tag));
    }
  }

  Case case_;
  int pairs_, peer_;
  size_t window_, sends_, receives_;
  std::vector<ferry_p2p> messages_;
};

// Each rank sends to the next and receives from the one before.
class RingShift {
 public:
  explicit RingShift(const Case& c) : case_(c), messages_(2) {}

  size_t in_flight() const { return 2; }
  Shape shape() const { return {case_.count, {{case_.count, 0, ahead(-1)}}}; }
  Accounting accounting() const { return {.volume = 1}; }

  template <typename Messenger>
  void repeat(Messenger& messenger, const Operands& operands, int calls) {
    messages_ = {message(case_, operands, FERRY_RECV, 0, ahead(-1), data_tag),
                 message(case_, operands, FERRY_SEND, 0, ahead(1), data_tag)};
    for (int i = 0; i < calls; ++i) {
      operands.produce(case_.bytes(), i);
      messenger.exchange_batch(messages_);
      operands.consume(case_.bytes());
    }
  }

 private:
  int ahead(int distance) const {
    return (case_.job.rank() + case_.job.ranks() + distance) % case_.job.ranks();
  }

  Case case_;
  std::vector<ferry_p2p> messages_;
};

// Near to a cube, the longest side first. MPI_Dims_create would need MPI to be running.
std::array<int, 3> grid_extents(int ranks) {
  std::vector<int> primes;
  for (int divisor = 2; ranks > 1; ++divisor) {
    for (; ranks % divisor == 0; ranks /= divisor) primes.push_back(divisor);
  }
  std::array<int, 3> extents{1, 1, 1};
  for (auto prime = primes.rbegin(); prime != primes.rend(); ++prime) {
    extents.back() *= *prime;
    std::sort(extents.rbegin(), extents.rend());
  }
  return extents;
}

// By face, in a periodic grid of up to three dimensions. Faces f and f ^ 1 are opposite.
std::vector<int> grid_neighbours(int rank, int ranks) {
  std::vector<int> neighbours;
  int stride = 1;
  for (const int extent : grid_extents(ranks)) {
    if (extent == 1 && !neighbours.empty()) break;
    const int position = rank / stride % extent;
    for (const int step : {extent - 1, 1}) {
      neighbours.push_back(rank + ((position + step) % extent - position) * stride);
    }
    stride *= extent;
  }
  return neighbours;
}

class Halo {
 public:
  explicit Halo(const Case& c)
      : case_(c), neighbours_(grid_neighbours(c.job.rank(), c.job.ranks())) {
    messages_.reserve(in_flight());
  }

  size_t in_flight() const { return 2 * faces(); }
  Shape shape() const {
    Shape moved{faces() * case_.count, {}};
    for (size_t face = 0; face < faces(); ++face) {
      moved.output.push_back({case_.count, (face ^ 1) * case_.count, neighbours_[face]});
    }
    return moved;
  }
  Accounting accounting() const { return {.volume = static_cast<double>(faces())}; }

  template <typename Messenger>
  void repeat(Messenger& messenger, const Operands& operands, int calls) {
    list_messages(operands);
    const size_t bytes = faces() * case_.bytes();
    for (int i = 0; i < calls; ++i) {
      operands.produce(bytes, i);
      messenger.exchange_batch(messages_);
      operands.consume(bytes);
    }
  }

 private:
  size_t faces() const { return neighbours_.size(); }

  // The tag is the face that a message leaves by: one rank may be the neighbour on both sides. They
  // are in order of tag, for NCCL.
  void list_messages(const Operands& operands) {
    messages_.clear();
    for (const ferry_p2p_kind kind : {FERRY_RECV, FERRY_SEND}) {
      for (size_t tag = 0; tag < faces(); ++tag) {
        const size_t face = kind == FERRY_SEND ? tag : tag ^ 1;
        messages_.push_back(message(case_, operands, kind, face, neighbours_[face], int(tag)));
      }
    }
  }

  Case case_;
  std::vector<int> neighbours_;
  std::vector<ferry_p2p> messages_;
};

}  // namespace

std::unique_ptr<Workload> make_ping_pong(const Case& c) {
  return std::make_unique<PointToPoint<PingPong>>(c);
}

std::unique_ptr<Workload> make_one_way_stream(const Case& c) {
  return std::make_unique<PointToPoint<Stream>>(c, false);
}

std::unique_ptr<Workload> make_two_way_stream(const Case& c) {
  return std::make_unique<PointToPoint<Stream>>(c, true);
}

std::unique_ptr<Workload> make_ring_shift(const Case& c) {
  return std::make_unique<PointToPoint<RingShift>>(c);
}

std::unique_ptr<Workload> make_halo(const Case& c) {
  return std::make_unique<PointToPoint<Halo>>(c);
}

}  // namespace bench
