// A network within one process. A test can fill its links, cut them and make them fail.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>

#include "message/protocol.hpp"
#include "transport/network.hpp"

namespace ferry::test {

class FakeNetwork final : public Network {
 public:
  using Copy = std::function<void(NetworkBuffer target, NetworkBuffer source)>;
  static constexpr size_t fragment_bytes = 1024;
  static constexpr size_t eager_bytes = 4096;

  // `all` has every rank's network.
  FakeNetwork(int rank, std::vector<FakeNetwork*>& all) : rank_(rank), all_(all) {}

  size_t room = SIZE_MAX;  // for that many more envelopes
  bool is_cut = false;     // what it sends is lost
  bool fails_fetches = false;
  Copy copies_device_memory;  // if it can
  std::vector<Kind> sent;
  std::set<int> connected, disconnected, checked_for_death;

  void report_error(int rank, bool is_local) {
    events_.emplace_back([=](Listener& to) { to.on_error(rank, {"a fake error", is_local}); });
  }
  void report_death(int rank) {
    events_.emplace_back([=](Listener& to) { to.on_death(rank); });
  }
  size_t count_sent(Kind kind) const { return static_cast<size_t>(std::ranges::count(sent, kind)); }

  ferry_path path() const override { return FERRY_PATH_UCX; }
  std::string address() const override { return {}; }
  void meet(int /*rank*/, std::vector<std::string> /*addresses*/) override {}
  bool moves_device_memory() const override { return copies_device_memory != nullptr; }
  DeviceReach device_reach(int /*rank*/, std::span<std::byte> /*sample*/) override {
    return {.by_nic = true};
  }
  size_t eager_limit() const override { return eager_bytes; }

  size_t try_send(int rank, const Envelope& envelope, Bytes payload) override {
    if (room == 0) return no_room;
    --room;
    payload = payload.first(std::min(payload.size(), fragment_bytes));
    deliver(rank, envelope, {payload.begin(), payload.end()}, nullptr);
    return payload.size();
  }
  void offer(int rank, const Envelope& envelope, NetworkBuffer buffer, void* token) override {
    deliver(rank, envelope, {},
            reinterpret_cast<Offer*>(&offers_.emplace_back(this, buffer, token)));
  }
  void fetch(Offer* offer, NetworkBuffer buffer, void* token) override {
    const Offered& offered = *reinterpret_cast<Offered*>(offer);
    if (buffer.on_device || offered.buffer.on_device) {
      copies_device_memory(buffer, offered.buffer);
    } else {
      std::memcpy(buffer.data, offered.buffer.data, buffer.bytes);
    }
    complete(token, fails_fetches);
    offered.sender->complete(offered.token, fails_fetches);
  }
  void decline(Offer* offer) override {
    const Offered& offered = *reinterpret_cast<Offered*>(offer);
    offered.sender->complete(offered.token, false);
  }

  void connect(int rank) override { connected.insert(rank); }
  void disconnect(int rank) override { disconnected.insert(rank); }
  void check_for_death(int rank) override { checked_for_death.insert(rank); }

  bool poll(Listener& listener) override {
    const auto due = std::exchange(events_, {});
    for (const auto& event : due) event(listener);
    return !due.empty();
  }
  bool busy() const override { return false; }
  int arm() override { return -1; }
  void close(Instant /*deadline*/) override {}

 private:
  struct Offered {
    Offered(FakeNetwork* from, NetworkBuffer its_buffer, void* its_token)
        : sender(from), buffer(its_buffer), token(its_token) {}
    FakeNetwork* sender;
    NetworkBuffer buffer;
    void* token;
  };

  void deliver(int rank, const Envelope& envelope, std::vector<std::byte> payload, Offer* offer) {
    sent.push_back(envelope.kind);
    if (is_cut) return;
    all_[static_cast<size_t>(rank)]->events_.emplace_back(
        [from = rank_, envelope, bytes = std::move(payload), offer](Listener& to) {
          to.on_arrival(from, envelope, bytes, offer);
        });
  }
  void complete(void* token, bool failed) {
    events_.emplace_back([=](Listener& to) {
      const NetworkError error{"a fake error", false};
      to.on_completion(token, failed ? &error : nullptr);
    });
  }

  int rank_;
  std::vector<FakeNetwork*>& all_;
  std::vector<std::function<void(Listener&)>> events_;
  std::deque<Offered> offers_;
};

}  // namespace ferry::test
