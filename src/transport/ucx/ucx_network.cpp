// Envelopes as UCX active messages, which UCX may reorder: they are numbered and put back in order.
// UCX's callbacks only queue, so that no exception and no further UCX call runs inside one.
#include "transport/ucx/ucx_network.hpp"

#include <list>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/list.hpp"
#include "base/pool.hpp"
#include "base/shield.hpp"
#include "base/types.hpp"
#include "transport/ucx/death_check.hpp"
#include "transport/ucx/ucx_workers.hpp"

namespace ferry {
namespace {

constexpr unsigned active_message_id = 1;
constexpr size_t copies_in_flight_per_rank = 32;

struct Header {
  Envelope envelope;
  int32_t rank;
  uint32_t number;
};

// Ferry's header and UCX's own take 64 bytes. A fragment holds whole elements of any type.
size_t fragment_for(size_t segment_bytes) {
  return std::max(segment_bytes, 64 + round_up(whole_payload_limit, 64)) / 64 * 64 - 64;
}

using Worker = UcxWorkers::Worker;

NetworkError error_for(ucs_status_t status) {
  const char* const text = ucs_status_string(status);
  switch (status) {
    case UCS_ERR_CONNECTION_RESET:
    case UCS_ERR_UNREACHABLE:
    case UCS_ERR_NOT_CONNECTED:
    case UCS_ERR_REJECTED:
    case UCS_ERR_TIMED_OUT:
    case UCS_ERR_CANCELED: return {text, false};
    default: return {text, !UCS_IS_LINK_ERROR(status) && !UCS_IS_ENDPOINT_ERROR(status)};
  }
}

class UcxNetwork;

struct Incoming : Linked<> {
  Header header{};
  Worker* worker = nullptr;
  void* descriptor = nullptr;            // the payload, or UCX's handle on an offer
  BytePool::Allocation* copy = nullptr;  // the payload, where UCX cannot keep it for us
  size_t bytes = 0;
  bool offered = false;

  Bytes payload() const {
    return {copy != nullptr ? copy->data() : static_cast<const std::byte*>(descriptor), bytes};
  }
};

struct Connection {
  UcxNetwork* network = nullptr;
  int rank = 0;
  Worker* worker = nullptr;
  ucp_ep_h endpoint = nullptr;
  ucs_status_t error = UCS_OK;
  bool error_reported = false;
  bool is_stuck = false;  // if so, its copies do not count as in flight
  uint32_t sent = 0;
  uint32_t delivered = 0;
  size_t copies_in_flight = 0;
  size_t fragment_bytes = 0;  // found out for the first long payload
  List<Incoming> ahead_of_turn;
};

// A send or fetch that UCX is working on.
struct UcxTransfer : Linked<> {
  UcxNetwork* network = nullptr;
  Connection* connection = nullptr;  // of a send
  Header header{};
  BytePool::Allocation* copy = nullptr;
  void* token = nullptr;
  ucs_status_t status = UCS_OK;
};

class UcxNetwork final : public Network {
 public:
  explicit UcxNetwork(const UcxJob& job) : workers_(job) {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = active_message_id;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_message;
    for (Worker& worker : workers_.all()) {
      worker.owner = this;
      handler.arg = &worker;
      check_ucx(ucp_worker_set_am_recv_handler(worker.ucp.get(), &handler),
                "setting UCX's handler");
    }
  }

  ferry_path path() const override { return FERRY_PATH_UCX; }
  std::string address() const override { return workers_.addresses(); }
  bool moves_device_memory() const override { return workers_.has_cuda(); }
  // Over TCP, a rendezvous costs two more trips through the kernel and saves little.
  size_t eager_limit() const override { return machine_has_rdma() ? 32 * KiB : 256 * KiB; }
  bool busy() const override { return in_flight_ > 0 || !death_checks_.empty(); }

  DeviceReach device_reach(int rank, std::span<std::byte> sample) override {
    Connection& to = connection(rank);
    if (to.worker == nullptr) return {};
    std::optional<uint64_t>& domains = to.worker->device_domains;
    if (!domains) domains = to.worker->context.domains_that_register(sample);
    return device_reach_of(lanes(to), *domains);
  }

  void meet(int rank, std::vector<std::string> addresses) override {
    rank_ = rank;
    connections_.resize(addresses.size());
    workers_.meet(std::move(addresses));
  }

  size_t try_send(int rank, const Envelope& envelope, Bytes payload) override {
    Connection& to = connection(rank);
    if (to.copies_in_flight >= copies_in_flight_per_rank) return no_room;
    if (to.is_stuck) return payload.size();
    const Shield shield;
    const size_t bytes = leading_part(to, payload.size());
    UcxTransfer& transfer = take_transfer(nullptr);
    transfer.copy = &copies_.take(bytes);
    copy_bytes(transfer.copy->data(), payload.data(), bytes);
    ++to.copies_in_flight;
    send(to, transfer, envelope, {transfer.copy->data(), bytes, false}, UCP_AM_SEND_FLAG_EAGER);
    return bytes;
  }

  void offer(int rank, const Envelope& envelope, NetworkBuffer buffer, void* token) override {
    const Shield shield;
    send(connection(rank), take_transfer(token), envelope, buffer, UCP_AM_SEND_FLAG_RNDV);
  }

  void fetch(Offer* offer, NetworkBuffer buffer, void* token) override {
    const Shield shield;
    UcxTransfer& transfer = take_transfer(token);
    ucp_request_param_t options = options_for(transfer, buffer);
    options.cb.recv_am = [](void* request, ucs_status_t status, size_t /*bytes*/, void* argument) {
      on_landed(request, status, argument);
    };
    Incoming& incoming = *reinterpret_cast<Incoming*>(offer);
    track(transfer, ucp_am_recv_data_nbx(incoming.worker->ucp.get(), incoming.descriptor,
                                         buffer.data, buffer.bytes, &options));
    incoming_.give_back(incoming);
  }

  void decline(Offer* offer) override {
    const Shield shield;
    discard(*reinterpret_cast<Incoming*>(offer));
  }

  void connect(int rank) override {
    Connection& to = connection(rank);
    if (to.endpoint != nullptr || to.error != UCS_OK) return;
    const Shield shield;
    if (const ucs_status_t status = open_endpoint(to)) note_error(to, status);
  }

  void disconnect(int rank) override {
    if (!connections_[static_cast<size_t>(rank)]) return;
    Connection& gone = connection(rank);
    if (gone.error == UCS_OK) {
      gone.error = UCS_ERR_NOT_CONNECTED;
      // An old UCX crashes if the peer resets a TCP connection that was closed with data unsent, as
      // when a cut link returns.
      if (ucx_is_before_1_15() && !workers_.route_to(rank).listener.empty())
        return give_up_on_copies(gone);
    }
    const Shield shield;
    if (void* request = force_close(gone.endpoint); UCS_PTR_IS_PTR(request))
      ucp_request_free(request);
  }

  void check_for_death(int rank) override {
    const std::string& listener = workers_.route_to(rank).listener;
    if (!listener.empty()) death_checks_.emplace_back(rank, listener);
  }

  bool poll(Listener& listener) override {
    if (workers_.all().empty() && !has_new_error_) return false;
    const Shield shield;
    // One progress call handles few messages. Several busy polls in a row indicate a backlog, which
    // is then drained.
    bool moved = workers_.progress();
    busy_polls_ = moved ? busy_polls_ + 1 : 0;
    for (int more = 0; busy_polls_ > 8 && more < 64; ++more) {
      if (!workers_.progress()) busy_polls_ = 0;
    }
    if (out_of_memory_) throw std::bad_alloc();
    for (; !arrived_.empty(); moved = true) deliver_in_order(arrived_.front(), listener);
    for (; !completed_.empty(); moved = true) {
      UcxTransfer& transfer = completed_.front();
      void* token = transfer.token;
      const ucs_status_t status = transfer.status;
      transfer.unlink();
      retire(transfer);
      if (status == UCS_OK) {
        listener.on_completion(token, nullptr);
      } else {
        const NetworkError error = error_for(status);
        listener.on_completion(token, &error);
      }
    }
    moved |= has_new_error_;
    if (std::exchange(has_new_error_, false)) report_errors(listener);
    if (!death_checks_.empty()) report_deaths(listener);
    return moved;
  }

  int arm() override {
    if (!arrived_.empty() || !completed_.empty()) return -1;
    return workers_.arm();
  }

  void close(Instant deadline) override {
    flush(deadline);
    for (const std::unique_ptr<Connection>& open : connections_) {
      if (!open) continue;
      for (Incoming& incoming : open->ahead_of_turn) discard(incoming);
      await(force_close(open->endpoint), deadline + 1s);
    }
    // UCX takes a failed endpoint apart over several polls, and corrupts the heap if its worker is
    // destroyed in between.
    flush(deadline + 1s);
    while (workers_.progress() && Clock::now() < deadline + 2s) continue;
    for (Incoming& incoming : arrived_) discard(incoming);
  }

 private:
  static ucs_status_t on_message(void* argument, const void* header, size_t header_bytes,
                                 void* data, size_t bytes, const ucp_am_recv_param_t* about) {
    auto* const worker = static_cast<Worker*>(argument);
    auto& self = *static_cast<UcxNetwork*>(worker->owner);
    if (header_bytes != sizeof(Header)) return UCS_OK;
    try {
      Incoming& incoming = self.incoming_.take();
      std::memcpy(&incoming.header, header, sizeof(Header));
      incoming.offered = (about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
      incoming.worker = worker;
      incoming.bytes = bytes;
      const bool kept = incoming.offered || (about->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA) != 0;
      incoming.descriptor = kept ? data : nullptr;
      incoming.copy = kept ? nullptr : &self.copies_.take(bytes);
      if (!kept) copy_bytes(incoming.copy->data(), static_cast<const std::byte*>(data), bytes);
      self.arrived_.push_back(incoming);
      return kept ? UCS_INPROGRESS : UCS_OK;
    } catch (const std::bad_alloc&) {
      self.out_of_memory_ = true;
      return UCS_OK;
    }
  }

  static void on_landed(void* request, ucs_status_t status, void* argument) {
    ucp_request_free(request);
    auto& transfer = *static_cast<UcxTransfer*>(argument);
    transfer.network->complete(transfer, status);
  }

  static void on_endpoint_error(void* argument, ucp_ep_h /*endpoint*/, ucs_status_t status) {
    auto& broken = *static_cast<Connection*>(argument);
    broken.network->note_error(broken, status);
  }

  Connection& connection(int rank) {
    std::unique_ptr<Connection>& known = connections_.at(static_cast<size_t>(rank));
    if (!known) {
      known = std::make_unique<Connection>();
      known->network = this;
      known->rank = rank;
      known->worker = workers_.route_to(rank).worker;
    }
    return *known;
  }

  std::vector<Lane> lanes(Connection& to) {
    connect(to.rank);
    return to.endpoint != nullptr ? lanes_of(to.endpoint) : std::vector<Lane>();
  }

  size_t leading_part(Connection& to, size_t bytes) {
    const size_t smallest = to.worker != nullptr ? to.worker->smallest_segment : 0;
    if (bytes <= fragment_for(smallest)) return bytes;
    if (to.fragment_bytes == 0)
      to.fragment_bytes = fragment_for(segment_bytes_of(lanes(to), smallest));
    return std::min(bytes, to.fragment_bytes);
  }

  ucs_status_t open_endpoint(Connection& to) {
    const UcxWorkers::PeerRoute& route = workers_.route_to(to.rank);
    if (route.worker == nullptr) return UCS_ERR_UNREACHABLE;
    ucp_ep_params_t options{};
    options.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                         UCP_EP_PARAM_FIELD_ERR_HANDLER;
    options.address = reinterpret_cast<const ucp_address_t*>(route.address.data());
    options.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    options.err_handler = {on_endpoint_error, &to};
    const ucs_status_t status = ucp_ep_create(route.worker->ucp.get(), &options, &to.endpoint);
    if (status != UCS_OK) to.endpoint = nullptr;
    return status;
  }

  // Cancels the endpoint's requests.
  static ucs_status_ptr_t force_close(ucp_ep_h& endpoint) {
    if (endpoint == nullptr) return nullptr;
    ucp_request_param_t forced{};
    forced.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    forced.flags = UCP_EP_CLOSE_FLAG_FORCE;
    return ucp_ep_close_nbx(std::exchange(endpoint, nullptr), &forced);
  }

  void give_up_on_copies(Connection& gone) {
    gone.is_stuck = true;
    in_flight_ -= gone.copies_in_flight;
  }

  void report_deaths(Listener& listener) {
    death_checks_.remove_if([&](DeathCheck& check) {
      const DeathCheck::Verdict verdict = check.advance();
      if (verdict == DeathCheck::Verdict::dead) listener.on_death(check.rank);
      return verdict != DeathCheck::Verdict::pending;
    });
  }

  UcxTransfer& take_transfer(void* token) {
    UcxTransfer& transfer = transfers_.take();
    transfer.network = this;
    transfer.connection = nullptr;
    transfer.copy = nullptr;
    transfer.token = token;
    ++in_flight_;
    return transfer;
  }

  static ucp_request_param_t options_for(UcxTransfer& transfer, NetworkBuffer buffer) {
    ucp_request_param_t options{};
    options.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    options.user_data = &transfer;
    // UCX looks device memory up for itself, to learn which GPU holds it.
    if (!buffer.on_device) {
      options.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
      options.memory_type = UCS_MEMORY_TYPE_HOST;
    }
    return options;
  }

  void send(Connection& to, UcxTransfer& transfer, const Envelope& envelope, NetworkBuffer buffer,
            uint32_t protocol) {
    transfer.connection = &to;
    connect(to.rank);
    if (to.error != UCS_OK) return complete(transfer, to.error);
    transfer.header = {envelope, rank_, to.sent++};
    ucp_request_param_t options = options_for(transfer, buffer);
    options.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    options.flags = protocol;
    options.cb.send = on_landed;
    track(transfer, ucp_am_send_nbx(to.endpoint, active_message_id, &transfer.header,
                                    sizeof(Header), buffer.data, buffer.bytes, &options));
  }

  void track(UcxTransfer& transfer, ucs_status_ptr_t result) {
    if (!UCS_PTR_IS_PTR(result)) complete(transfer, UCS_PTR_STATUS(result));
  }

  void complete(UcxTransfer& transfer, ucs_status_t status) {
    if (status != UCS_OK && transfer.connection != nullptr)
      note_error(*transfer.connection, status);
    if (transfer.token == nullptr) return retire(transfer);
    transfer.status = status;
    completed_.push_back(transfer);
  }

  void retire(UcxTransfer& transfer) {
    if (transfer.copy == nullptr || !transfer.connection->is_stuck) --in_flight_;
    if (transfer.copy != nullptr) {
      copies_.give_back(*transfer.copy);
      --transfer.connection->copies_in_flight;
    }
    transfers_.give_back(transfer);
  }

  void note_error(Connection& broken, ucs_status_t status) {
    if (broken.error != UCS_OK) return;
    broken.error = status;
    has_new_error_ = true;
  }

  void report_errors(Listener& listener) {
    for (const std::unique_ptr<Connection>& known : connections_) {
      if (known && known->error != UCS_OK && !std::exchange(known->error_reported, true)) {
        listener.on_error(known->rank, error_for(known->error));
      }
    }
  }

  void deliver_in_order(Incoming& arrived, Listener& listener) {
    Connection& from = connection(arrived.header.rank);
    arrived.unlink();
    from.ahead_of_turn.push_back(arrived);
    const auto in_turn = [&](const Incoming& next) { return next.header.number == from.delivered; };
    for (Incoming* next = in_turn(arrived) ? &arrived : nullptr; next != nullptr;
         next = from.ahead_of_turn.find(in_turn)) {
      ++from.delivered;
      next->unlink();
      if (next->offered) {  // the listener owns it until it fetches or declines it
        const Envelope envelope = next->header.envelope;
        listener.on_arrival(from.rank, envelope, {}, reinterpret_cast<Offer*>(next));
      } else {
        listener.on_arrival(from.rank, next->header.envelope, next->payload(), nullptr);
        discard(*next);
      }
    }
  }

  void discard(Incoming& incoming) {
    if (incoming.descriptor != nullptr)
      ucp_am_data_release(incoming.worker->ucp.get(), incoming.descriptor);
    if (incoming.copy != nullptr) copies_.give_back(*incoming.copy);
    if (incoming.linked()) incoming.unlink();
    incoming_.give_back(incoming);
  }

  void flush(Instant deadline) {
    const ucp_request_param_t plain{};
    for (Worker& worker : workers_.all())
      await(ucp_worker_flush_nbx(worker.ucp.get(), &plain), deadline);
  }

  void await(ucs_status_ptr_t request, Instant deadline) {
    if (!UCS_PTR_IS_PTR(request)) return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && Clock::now() < deadline) {
      if (!workers_.progress()) std::this_thread::yield();
    }
    ucp_request_free(request);
  }

  int rank_ = 0;
  std::vector<std::unique_ptr<Connection>> connections_;
  Pool<Incoming> incoming_;
  Pool<UcxTransfer> transfers_;
  BytePool copies_;
  List<Incoming> arrived_;
  List<UcxTransfer> completed_;
  size_t in_flight_ = 0;
  size_t busy_polls_ = 0;
  std::list<DeathCheck> death_checks_;
  bool has_new_error_ = false;
  bool out_of_memory_ = false;
  UcxWorkers workers_;  // last, because its destructor runs callbacks that use the rest
};

}  // namespace

std::unique_ptr<Network> open_ucx_network(const UcxJob& job) {
  return std::make_unique<UcxNetwork>(job);
}

const char* ucx_version() { return ucp_get_version_string(); }

}  // namespace ferry
