// A job within one process: each rank has a real message layer, and polls only when told to.
#pragma once

#include <gtest/gtest.h>

#include "fake_network.hpp"
#include "health/health.hpp"

namespace ferry::test {

using Data = std::vector<std::byte>;

// Differs by seed and by position.
Data pattern(size_t bytes, uint64_t seed);

struct Message {
  int peer;
  int tag = 0;
  Context* context = nullptr;  // the world if null
  ferry_dtype dtype = FERRY_BYTE;
  std::optional<Signature> call{};  // makes it a collective's, with `tag` as the call's number
  Location location{};
};

class Rank final : Application {
 public:
  Rank(int rank, const std::vector<std::string>& cards, Doorbell doorbell,
       const Settings& its_settings, FakeNetwork& its_network);

  // The transfers last as long as the rank.
  Send& send(std::span<const std::byte> buffer, const Message& message);
  Receive& receive(std::span<std::byte> buffer, const Message& message);
  bool poll() { return messenger.poll() || messenger.sweep(); }
  uint64_t messages_by(ferry_path path) const { return messenger.links.traffic(path).messages; }
  Peer& link_to(int rank) { return messenger.links.to(rank); }

  Settings settings;
  Roster roster;
  ShmLink shm;
  FakeNetwork& network;
  Gpus gpus;
  Messenger messenger;
  Health health;
  Context* world = nullptr;
  size_t open_transfers = 0;
  Activity doing{"is idle"};

 private:
  void describe(Transfer& transfer, std::span<const std::byte> buffer, const Message& message);
  Activity activity() override { return doing; }
  bool has_work_on(const Context& /*context*/) override { return false; }

  std::deque<Send> sends_;
  std::deque<Receive> receives_;
};

enum class Placement : bool { apart, on_one_node };

class Job {
 public:
  explicit Job(int size, Placement placement = Placement::apart,
               const Settings& settings = default_settings(),
               const FakeNetwork::Copy& copies_device_memory = nullptr);

  Rank& operator[](int rank) { return ranks_[static_cast<size_t>(rank)]; }
  // Another communicator of all ranks. Gives each one's context.
  std::vector<Context*> duplicate();
  // Polls all ranks until nothing moves.
  void run();

 private:
  std::deque<uint64_t> tokens_;
  std::vector<FakeNetwork*> all_networks_;
  std::deque<FakeNetwork> networks_;
  std::deque<Rank> ranks_;
};

inline bool says(const Failure& failure, std::string_view words) {
  return failure.text.find(words) != std::string::npos;
}

}  // namespace ferry::test
