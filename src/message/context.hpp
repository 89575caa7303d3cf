// A communicator, as far as matching and failure are concerned.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/pool.hpp"
#include "message/transfer.hpp"
#include "transport/network.hpp"

namespace ferry {

struct InContext;

// A message that came before its receive.
struct Early : Linked<>, Linked<InContext> {
  Peer* peer = nullptr;
  uint32_t id = 0;
  Envelope envelope;
  Announcement announcement;
  Offer* offer = nullptr;
  BytePool::Block* payload = nullptr;
  size_t arrived = 0;
};

// This rank's collective calls on a communicator, numbered from 1. They run one at a time.
class CallRecord {
 public:
  uint64_t posted = 0;
  uint64_t finished = 0;

  uint64_t started() const { return started_; }
  void start(const Signature& call) { recent_[++started_ % recent_.size()] = call; }

  // The nearest number that has an envelope's low bits.
  uint64_t number_of(uint32_t tag) const {
    return started_ +
           static_cast<uint64_t>(static_cast<int32_t>(tag - static_cast<uint32_t>(started_)));
  }
  // Null if that call has not started, or is forgotten.
  const Signature* find(uint64_t number) const {
    const bool known = number > 0 && number <= started_ && started_ - number < recent_.size();
    return known ? &recent_[number % recent_.size()] : nullptr;
  }

 private:
  uint64_t started_ = 0;
  std::array<Signature, 64> recent_{};
};

struct Member {
  int world_rank = 0;
  uint32_t context = 0;  // the id under which that rank knows this communicator
};

struct Context {
  // An id is a slot in this rank's table and how often that slot has been used.
  static constexpr uint32_t slot_limit = 1 << 20;
  static constexpr uint32_t slot_of(uint32_t id) { return id % slot_limit; }

  uint32_t id = 0;
  int rank = 0;
  std::string name;
  std::vector<Member> members;
  Failure failure;
  CallRecord calls;

  List<Receive> posted_for_any_source;
  List<Early, InContext> early;

  // By rank: how many calls it last said it had posted. Empty outside a roll call.
  std::vector<std::optional<uint64_t>> roll;

  // What may still touch the buffers of aborted transfers.
  std::vector<int> unacknowledged_world_ranks;
  size_t abandoned_flights = 0;

  int size() const { return static_cast<int>(members.size()); }
  const Member& member(int which) const { return members[static_cast<size_t>(which)]; }
  bool settled() const { return unacknowledged_world_ranks.empty() && abandoned_flights == 0; }

  // all_reduce #7 on "world"
  std::string title(Operation operation, uint64_t number) const {
    return join(operation_name(operation), " #", number, " on \"", name, "\"");
  }
};

}  // namespace ferry
