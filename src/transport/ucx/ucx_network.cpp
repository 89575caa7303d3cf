// Envelopes as UCX active messages, which UCX may reorder: they are numbered and put back in order.
// UCX's callbacks only queue, so that no exception and no further UCX call runs inside one.
#include "transport/ucx/ucx_network.hpp"

#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/list.hpp"
#include "base/pool.hpp"
#include "base/types.hpp"
#include "transport/ucx/ucx_worker.hpp"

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

class UcxNetwork;

struct Incoming : Linked<> {
  Header header{};
  void* descriptor = nullptr;       // the payload, or UCX's handle on an offer
  BytePool::Block* copy = nullptr;  // the payload, where UCX cannot keep it for us
  size_t bytes = 0;
  bool offered = false;

  Bytes payload() const {
    return {copy != nullptr ? copy->data() : static_cast<const std::byte*>(descriptor), bytes};
  }
};

struct Connection {
  UcxNetwork* network = nullptr;
  int rank = 0;
  ucp_ep_h endpoint = nullptr;
  ucs_status_t error = UCS_OK;
  bool error_reported = false;
  uint32_t sent = 0;
  uint32_t delivered = 0;
  size_t copies_in_flight = 0;
  size_t fragment_bytes = 0;  // found out for the first long payload
  List<Incoming> ahead_of_turn;
};

// A send or fetch that UCX is working on.
struct Flight : Linked<> {
  UcxNetwork* network = nullptr;
  Connection* connection = nullptr;  // of a send
  Header header{};
  BytePool::Block* copy = nullptr;
  void* token = nullptr;
  ucs_status_t status = UCS_OK;
};

class UcxNetwork final : public Network {
 public:
  explicit UcxNetwork(const UcxJob& job) : worker_(job) {
    smallest_segment_ = worker_.smallest_segment();
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = active_message_id;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_message;
    handler.arg = this;
    check_ucx(ucp_worker_set_am_recv_handler(worker_.get(), &handler), "setting UCX's handler");
  }

  ferry_path path() const override { return FERRY_PATH_UCX; }
  std::string address() const override { return worker_.address(); }
  bool moves_device_memory() const override { return worker_.has_cuda(); }
  // Over TCP, a rendezvous costs two more trips through the kernel and saves little.
  size_t eager_limit() const override { return machine_has_rdma() ? 32 * KiB : 256 * KiB; }
  bool busy() const override { return in_flight_ > 0; }

  DeviceReach device_reach(int rank, std::span<std::byte> sample) override {
    if (!device_domains_) device_domains_ = worker_.domains_that_register(sample);
    return device_reach_of(lanes(connection(rank)), *device_domains_);
  }

  void meet(int rank, std::vector<std::string> addresses) override {
    rank_ = rank;
    addresses_ = std::move(addresses);
    connections_.resize(addresses_.size());
  }

  size_t try_send(int rank, const Envelope& envelope, Bytes payload) override {
    Connection& to = connection(rank);
    if (to.copies_in_flight >= copies_in_flight_per_rank) return no_room;
    const size_t bytes = leading_part(to, payload.size());
    Flight& flight = take_flight(nullptr);
    flight.copy = &copies_.take(bytes);
    copy_bytes(flight.copy->data(), payload.data(), bytes);
    ++to.copies_in_flight;
    send(to, flight, envelope, {flight.copy->data(), bytes, false}, UCP_AM_SEND_FLAG_EAGER);
    return bytes;
  }

  void offer(int rank, const Envelope& envelope, NetworkBuffer buffer, void* token) override {
    send(connection(rank), take_flight(token), envelope, buffer, UCP_AM_SEND_FLAG_RNDV);
  }

  void fetch(Offer* offer, NetworkBuffer buffer, void* token) override {
    Flight& flight = take_flight(token);
    ucp_request_param_t options = options_for(flight, buffer);
    options.cb.recv_am = [](void* request, ucs_status_t status, size_t /*bytes*/, void* argument) {
      on_landed(request, status, argument);
    };
    track(flight, ucp_am_recv_data_nbx(worker_.get(), offer, buffer.data, buffer.bytes, &options));
  }

  void decline(Offer* offer) override { ucp_am_data_release(worker_.get(), offer); }

  void connect(int rank) override {
    Connection& to = connection(rank);
    if (to.endpoint == nullptr && to.error == UCS_OK) open_endpoint(to);
  }

  void disconnect(int rank) override {
    if (!connections_[static_cast<size_t>(rank)]) return;
    Connection& gone = connection(rank);
    if (gone.error == UCS_OK) gone.error = UCS_ERR_NOT_CONNECTED;
    if (void* request = force_close(gone); UCS_PTR_IS_PTR(request)) ucp_request_free(request);
  }

  bool poll(Listener& listener) override {
    // One call takes in little. A backlog shows as several busy polls in a row, and is drained.
    bool moved = ucp_worker_progress(worker_.get()) != 0;
    busy_polls_ = moved ? busy_polls_ + 1 : 0;
    for (int more = 0; busy_polls_ > 8 && more < 64; ++more) {
      if (ucp_worker_progress(worker_.get()) == 0) busy_polls_ = 0;
    }
    if (out_of_memory_) throw std::bad_alloc();
    for (; !arrived_.empty(); moved = true) deliver_in_order(arrived_.front(), listener);
    for (; !landed_.empty(); moved = true) {
      Flight& flight = landed_.front();
      void* token = flight.token;
      const ucs_status_t status = flight.status;
      flight.unlink();
      retire(flight);
      listener.on_completion(token, status == UCS_OK ? nullptr : ucs_status_string(status));
    }
    if (std::exchange(has_new_error_, false)) report_errors(listener);
    return moved;
  }

  int arm() override {
    if (!arrived_.empty() || !landed_.empty()) return -1;
    return ucp_worker_arm(worker_.get()) == UCS_OK ? worker_.event_descriptor() : -1;
  }

  void close(Instant deadline) override {
    ucp_request_param_t plain{};
    await(ucp_worker_flush_nbx(worker_.get(), &plain), deadline);
    for (const std::unique_ptr<Connection>& open : connections_) {
      if (!open) continue;
      for (Incoming& incoming : open->ahead_of_turn) discard(incoming);
      await(force_close(*open), deadline + 1s);
    }
    for (Incoming& incoming : arrived_) discard(incoming);
  }

 private:
  static ucs_status_t on_message(void* argument, const void* header, size_t header_bytes,
                                 void* data, size_t bytes, const ucp_am_recv_param_t* about) {
    auto& self = *static_cast<UcxNetwork*>(argument);
    if (header_bytes != sizeof(Header)) return UCS_OK;
    try {
      Incoming& incoming = self.incoming_.take();
      std::memcpy(&incoming.header, header, sizeof(Header));
      incoming.offered = (about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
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
    auto& flight = *static_cast<Flight*>(argument);
    flight.network->land(flight, status);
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
    }
    return *known;
  }

  std::vector<Lane> lanes(Connection& to) {
    connect(to.rank);
    return to.endpoint != nullptr ? lanes_of(to.endpoint) : std::vector<Lane>();
  }

  size_t leading_part(Connection& to, size_t bytes) {
    if (bytes <= fragment_for(smallest_segment_)) return bytes;
    if (to.fragment_bytes == 0) {
      to.fragment_bytes = fragment_for(segment_bytes_of(lanes(to), smallest_segment_));
    }
    return std::min(bytes, to.fragment_bytes);
  }

  void open_endpoint(Connection& to) {
    ucp_ep_params_t options{};
    options.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                         UCP_EP_PARAM_FIELD_ERR_HANDLER;
    options.address =
        reinterpret_cast<const ucp_address_t*>(addresses_[static_cast<size_t>(to.rank)].data());
    options.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    options.err_handler = {on_endpoint_error, &to};
    const ucs_status_t status = ucp_ep_create(worker_.get(), &options, &to.endpoint);
    if (status == UCS_OK) return;
    to.endpoint = nullptr;
    note_error(to, status);
  }

  // Cancels the endpoint's requests.
  static ucs_status_ptr_t force_close(Connection& connection) {
    if (connection.endpoint == nullptr) return nullptr;
    ucp_request_param_t forced{};
    forced.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    forced.flags = UCP_EP_CLOSE_FLAG_FORCE;
    return ucp_ep_close_nbx(std::exchange(connection.endpoint, nullptr), &forced);
  }

  Flight& take_flight(void* token) {
    Flight& flight = flights_.take();
    flight.network = this;
    flight.connection = nullptr;
    flight.copy = nullptr;
    flight.token = token;
    ++in_flight_;
    return flight;
  }

  static ucp_request_param_t options_for(Flight& flight, NetworkBuffer buffer) {
    ucp_request_param_t options{};
    options.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    options.user_data = &flight;
    // UCX looks device memory up for itself, to learn which GPU holds it.
    if (!buffer.on_device) {
      options.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
      options.memory_type = UCS_MEMORY_TYPE_HOST;
    }
    return options;
  }

  void send(Connection& to, Flight& flight, const Envelope& envelope, NetworkBuffer buffer,
            uint32_t protocol) {
    flight.connection = &to;
    connect(to.rank);
    if (to.error != UCS_OK) return land(flight, to.error);
    flight.header = {envelope, rank_, to.sent++};
    ucp_request_param_t options = options_for(flight, buffer);
    options.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    options.flags = protocol;
    options.cb.send = on_landed;
    track(flight, ucp_am_send_nbx(to.endpoint, active_message_id, &flight.header, sizeof(Header),
                                  buffer.data, buffer.bytes, &options));
  }

  void track(Flight& flight, ucs_status_ptr_t result) {
    if (!UCS_PTR_IS_PTR(result)) land(flight, UCS_PTR_STATUS(result));
  }

  void land(Flight& flight, ucs_status_t status) {
    if (status != UCS_OK && flight.connection != nullptr) note_error(*flight.connection, status);
    if (flight.token == nullptr) return retire(flight);
    flight.status = status;
    landed_.push_back(flight);
  }

  void retire(Flight& flight) {
    if (flight.copy != nullptr) {
      copies_.give_back(*flight.copy);
      --flight.connection->copies_in_flight;
    }
    flights_.give_back(flight);
    --in_flight_;
  }

  void note_error(Connection& broken, ucs_status_t status) {
    if (broken.error != UCS_OK) return;
    broken.error = status;
    has_new_error_ = true;
  }

  void report_errors(Listener& listener) {
    for (const std::unique_ptr<Connection>& known : connections_) {
      if (known && known->error != UCS_OK && !std::exchange(known->error_reported, true)) {
        listener.on_unreachable(known->rank, ucs_status_string(known->error));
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
      if (next->offered) {
        listener.on_arrival(from.rank, next->header.envelope, {},
                            static_cast<Offer*>(std::exchange(next->descriptor, nullptr)));
      } else {
        listener.on_arrival(from.rank, next->header.envelope, next->payload(), nullptr);
      }
      discard(*next);
    }
  }

  void discard(Incoming& incoming) {
    if (incoming.descriptor != nullptr) ucp_am_data_release(worker_.get(), incoming.descriptor);
    if (incoming.copy != nullptr) copies_.give_back(*incoming.copy);
    incoming.unlink();
    incoming_.give_back(incoming);
  }

  void await(ucs_status_ptr_t request, Instant deadline) {
    if (!UCS_PTR_IS_PTR(request)) return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && Clock::now() < deadline) {
      if (ucp_worker_progress(worker_.get()) == 0) std::this_thread::yield();
    }
    ucp_request_free(request);
  }

  int rank_ = 0;
  std::vector<std::string> addresses_;
  std::vector<std::unique_ptr<Connection>> connections_;
  Pool<Incoming> incoming_;
  Pool<Flight> flights_;
  BytePool copies_;
  List<Incoming> arrived_;
  List<Flight> landed_;
  size_t in_flight_ = 0;
  size_t busy_polls_ = 0;
  size_t smallest_segment_ = 0;
  std::optional<uint64_t> device_domains_;
  bool has_new_error_ = false;
  bool out_of_memory_ = false;
  UcxWorker worker_;  // last, because its end runs callbacks that use the rest
};

}  // namespace

std::unique_ptr<Network> open_ucx_network(const UcxJob& job) {
  return std::make_unique<UcxNetwork>(job);
}

const char* ucx_version() { return ucp_get_version_string(); }

}  // namespace ferry
