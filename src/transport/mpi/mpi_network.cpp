// Sends envelopes as MPI messages, for fabrics that UCX does not drive.
//
// All envelopes have one tag and arrive in a ring of posted receives, which keeps each pair's
// order. MPI cannot cancel a send, so a rendezvous payload is sent only once its receiver has asked
// for it.
#include "transport/mpi/mpi_network.hpp"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/list.hpp"
#include "base/pool.hpp"
#include "base/shield.hpp"
#include "base/types.hpp"
#include "bootstrap/mpi_library.hpp"

namespace ferry {
namespace {

constexpr int envelope_tag = 0;
constexpr int payload_tag = 1;
constexpr size_t fragment_bytes = 16 * KiB;
constexpr size_t ring_length = 32;
constexpr size_t copies_in_flight_per_rank = 32;
constexpr size_t largest_piece = 1024 * MiB;  // MPI counts are ints

enum class Purpose : uint64_t { envelope, offer, fetch, decline };

struct Header {
  Envelope envelope;
  Purpose purpose;
  uint64_t offer;  // the offering rank's MpiTransfer
};

// A rendezvous payload that this rank is offering or fetching.
struct MpiTransfer : Linked<> {
  NetworkBuffer buffer{};
  void* token = nullptr;
  size_t open_requests = 0;
};

// An offer from another rank.
struct RemoteOffer {
  int rank = 0;
  uint64_t offer = 0;
};

// What an MPI request is for.
struct RequestOwner {
  MpiTransfer* transfer = nullptr;
  BytePool::Allocation* copy = nullptr;
  int rank = 0;
};

// MPI may go on using these for as long as a request is open.
struct Buffers {
  BytePool copies;
  std::vector<std::byte> ring =
      std::vector<std::byte>(ring_length * (sizeof(Header) + fragment_bytes));
  std::vector<uint64_t> sent;  // envelopes, by rank
  uint64_t expected = 0;
};

class MpiNetwork final : public Network {
 public:
  explicit MpiNetwork(MPI_Comm comm) : comm_(comm) {
    int size = 0;
    MPI_Comm_size(comm_, &size);
    copies_in_flight_.resize(static_cast<size_t>(size));
    buffers_->sent.resize(static_cast<size_t>(size));
    for (size_t place = 0; place < ring_length; ++place) post_receive(place);
  }

  ~MpiNetwork() override {
    if (mpi_has_ended()) return;
    for (MPI_Request& request : ring_) {
      if (request != MPI_REQUEST_NULL) MPI_Cancel(&request);
    }
    for (MPI_Request& request : ring_) abandoned_ |= !quietly_await(request, 1s);
    if (abandoned_ || !requests_.empty()) {
      [[maybe_unused]] const Buffers* left_to_mpi = buffers_.release();
    }
    MPI_Comm_free(&comm_);
  }

  MpiNetwork(const MpiNetwork&) = delete;
  MpiNetwork& operator=(const MpiNetwork&) = delete;

  ferry_path path() const override { return FERRY_PATH_MPI; }
  std::string address() const override { return {}; }
  void meet(int /*rank*/, std::vector<std::string> /*addresses*/) override {}
  bool moves_device_memory() const override { return false; }
  size_t eager_limit() const override { return 4 * fragment_bytes; }
  bool busy() const override { return !requests_.empty() || open_offers_ > 0; }
  int arm() override { return -1; }
  void connect(int /*rank*/) override {}
  void disconnect(int /*rank*/) override {}

  size_t try_send(int rank, const Envelope& envelope, Bytes payload) override {
    const Shield shield;
    if (copies_in_flight_[static_cast<size_t>(rank)] >= copies_in_flight_per_rank) return no_room;
    payload = payload.first(std::min(payload.size(), fragment_bytes));
    send(rank, {envelope, Purpose::envelope, 0}, payload);
    return payload.size();
  }

  void offer(int rank, const Envelope& envelope, NetworkBuffer buffer, void* token) override {
    const Shield shield;
    send(rank,
         {envelope, Purpose::offer, reinterpret_cast<uint64_t>(&take_transfer(buffer, token))});
    ++open_offers_;
  }

  // Payloads share a tag: their receives are posted in the order in which they are asked for.
  void fetch(Offer* offer, NetworkBuffer buffer, void* token) override {
    const Shield shield;
    const RemoteOffer remote = redeem(offer);
    move_payload(take_transfer(buffer, token), remote.rank, MPI_Irecv);
    send(remote.rank, {{}, Purpose::fetch, remote.offer});
  }

  void decline(Offer* offer) override {
    const Shield shield;
    const RemoteOffer remote = redeem(offer);
    send(remote.rank, {{}, Purpose::decline, remote.offer});
  }

  bool poll(Listener& listener) override {
    const Shield shield;
    check_mpi_runs();
    bool moved = false;
    Arrival arrival;
    if (next_arrival(arrival)) {
      deliver(arrival, listener);
      moved = true;
    }
    moved |= finish_requests();
    while (!completed_.empty()) {
      MpiTransfer& transfer = completed_.front();
      transfer.unlink();
      transfers_.give_back(transfer);
      listener.on_completion(transfer.token, nullptr);
    }
    return moved;
  }

  // MPI requires every message to be received, so the ranks exchange how many they have sent.
  void close(Instant deadline) override {
    if (mpi_has_ended()) return;
    MPI_Request tally = MPI_REQUEST_NULL;
    check_mpi(MPI_Ireduce_scatter_block(buffers_->sent.data(), &buffers_->expected, 1, MPI_UINT64_T,
                                        MPI_SUM, comm_, &tally),
              "MPI_Ireduce_scatter_block");
    int tallied = 0;
    while ((tallied == 0 || received_ < buffers_->expected || !requests_.empty()) &&
           Clock::now() < deadline) {
      if (tallied == 0) MPI_Test(&tally, &tallied, MPI_STATUS_IGNORE);
      Arrival ignored;
      if (!next_arrival(ignored) && !finish_requests()) std::this_thread::yield();
    }
    abandoned_ = tallied == 0;
  }

 private:
  struct Arrival {
    int rank = 0;
    Bytes bytes;
  };

  static bool quietly_await(MPI_Request& request, Duration limit) {
    try {
      return await_mpi(request, limit);
    } catch (const Error&) {
      return false;
    }
  }

  static void check_mpi_runs() {
    if (!mpi_has_ended()) return;
    fail(FERRY_ERR_SYSTEM,
         "with FERRY_TRANSPORT=mpi, ferry_finalize must come before MPI_Finalize");
  }

  std::byte* ring_buffer(size_t place) {
    return &buffers_->ring[place * (sizeof(Header) + fragment_bytes)];
  }

  void post_receive(size_t place) {
    check_mpi(MPI_Irecv(ring_buffer(place), sizeof(Header) + fragment_bytes, MPI_BYTE,
                        MPI_ANY_SOURCE, envelope_tag, comm_, &ring_[place]),
              "MPI_Irecv");
  }

  // Valid until the next call.
  bool next_arrival(Arrival& arrival) {
    const size_t place = received_ % ring_length;
    const size_t previous = (place + ring_length - 1) % ring_length;
    if (ring_[previous] == MPI_REQUEST_NULL) post_receive(previous);
    int done = 0;
    MPI_Status status;
    check_mpi(MPI_Test(&ring_[place], &done, &status), "MPI_Test");
    if (done == 0) return false;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    arrival = {status.MPI_SOURCE, {ring_buffer(place), static_cast<size_t>(bytes)}};
    ++received_;
    return true;
  }

  void deliver(const Arrival& arrival, Listener& listener) {
    const auto header = read_as<Header>(arrival.bytes);
    if (header.purpose == Purpose::envelope) {
      return listener.on_arrival(arrival.rank, header.envelope,
                                 arrival.bytes.subspan(sizeof header), nullptr);
    }
    if (header.purpose == Purpose::offer) {
      RemoteOffer& remote = remote_offers_.take() = {arrival.rank, header.offer};
      return listener.on_arrival(arrival.rank, header.envelope, {},
                                 reinterpret_cast<Offer*>(&remote));
    }
    auto& transfer = *reinterpret_cast<MpiTransfer*>(header.offer);
    --open_offers_;
    if (header.purpose == Purpose::decline) return completed_.push_back(transfer);
    move_payload(transfer, arrival.rank, MPI_Isend);
  }

  RemoteOffer redeem(Offer* offer) {
    auto& remote = *reinterpret_cast<RemoteOffer*>(offer);
    remote_offers_.give_back(remote);
    return remote;
  }

  MpiTransfer& take_transfer(NetworkBuffer buffer, void* token) {
    MpiTransfer& transfer = transfers_.take();
    transfer.buffer = buffer;
    transfer.token = token;
    return transfer;
  }

  MPI_Request* new_request(const RequestOwner& owner) {
    owners_.push_back(owner);
    return &requests_.emplace_back(MPI_REQUEST_NULL);
  }

  void send(int rank, const Header& header, Bytes payload = {}) {
    check_mpi_runs();
    const size_t bytes = sizeof header + payload.size();
    BytePool::Allocation& copy = buffers_->copies.take(bytes);
    std::memcpy(copy.data(), &header, sizeof header);
    copy_bytes(copy.data() + sizeof header, payload.data(), payload.size());
    ++copies_in_flight_[static_cast<size_t>(rank)];
    ++buffers_->sent[static_cast<size_t>(rank)];
    check_mpi(MPI_Isend(copy.data(), static_cast<int>(bytes), MPI_BYTE, rank, envelope_tag, comm_,
                        new_request({nullptr, &copy, rank})),
              "MPI_Isend");
  }

  template <typename Post>
  void move_payload(MpiTransfer& transfer, int rank, Post post) {
    for (size_t at = 0; at < transfer.buffer.bytes; at += largest_piece) {
      const auto bytes = static_cast<int>(std::min(transfer.buffer.bytes - at, largest_piece));
      ++transfer.open_requests;
      check_mpi(post(transfer.buffer.data + at, bytes, MPI_BYTE, rank, payload_tag, comm_,
                     new_request({&transfer, nullptr, rank})),
                "posting a payload to MPI");
    }
  }

  bool finish_requests() {
    if (requests_.empty()) return false;
    finished_.resize(requests_.size());
    int count = 0;
    check_mpi(MPI_Testsome(static_cast<int>(requests_.size()), requests_.data(), &count,
                           finished_.data(), MPI_STATUSES_IGNORE),
              "MPI_Testsome");
    if (count == 0) return false;
    size_t kept = 0;
    for (size_t i = 0; i < requests_.size(); ++i) {
      const RequestOwner owner = owners_[i];
      if (requests_[i] != MPI_REQUEST_NULL) {
        requests_[kept] = requests_[i];
        owners_[kept++] = owner;
      } else if (owner.copy != nullptr) {
        buffers_->copies.give_back(*owner.copy);
        --copies_in_flight_[static_cast<size_t>(owner.rank)];
      } else if (--owner.transfer->open_requests == 0) {
        completed_.push_back(*owner.transfer);
      }
    }
    requests_.resize(kept);
    owners_.resize(kept);
    return true;
  }

  MPI_Comm comm_;
  std::unique_ptr<Buffers> buffers_ = std::make_unique<Buffers>();
  std::array<MPI_Request, ring_length> ring_{};
  uint64_t received_ = 0;
  std::vector<MPI_Request> requests_;
  std::vector<RequestOwner> owners_;
  std::vector<int> finished_;
  std::vector<size_t> copies_in_flight_;  // by rank
  Pool<MpiTransfer> transfers_;
  Pool<RemoteOffer> remote_offers_;
  List<MpiTransfer> completed_;
  size_t open_offers_ = 0;
  bool abandoned_ = false;
};

}  // namespace

std::unique_ptr<Network> open_mpi_network(MPI_Comm comm) {
  return std::make_unique<MpiNetwork>(comm);
}

}  // namespace ferry
