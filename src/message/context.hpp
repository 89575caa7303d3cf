// A communicator, as far as matching and failure are concerned.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/pool.hpp"
#include "message/transfer.hpp"
#include "transport/network.hpp"

namespace ferry {

struct InContext;
class Regrouping;

// A message that came before its receive.
struct Early : Linked<>, Linked<InContext> {
  Peer* peer = nullptr;
  uint32_t id = 0;
  Envelope envelope;
  Announcement announcement;
  Offer* offer = nullptr;
  BytePool::Allocation* payload = nullptr;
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

// What a rank is doing, as the rest of a sentence that begins with its name.
struct Activity {
  std::string text;
  int awaited_world_rank = -1;
};

struct Sighting {
  bool awaited = false;
  uint64_t calls_posted = 0;
  Activity activity;  // without text until it answers
};
using Roll = std::vector<Sighting>;  // by rank

// Of a communicator's failure.
enum class Cause : uint8_t { fault, abort, departure };

struct Departure {
  enum Value : uint8_t { none, destroyed, finalizing, finalizing_with_a_message };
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

  bool compares_first = false;  // each call's arguments, before any of its data moves
  Cause cause = Cause::fault;
  bool left = false;                         // by this rank's application, which is finalizing
  std::vector<Departure::Value> departures;  // by rank; empty until one is known

  Roll roll;  // empty outside this rank's roll call
  Instant roll_answered;

  uint32_t regroupings = 0;
  uint32_t regroupings_missed = 0;     // the others have finished these without this rank
  std::shared_ptr<Regrouping> origin;  // if it came from one

  // What may still touch the buffers of aborted transfers.
  std::vector<int> unacknowledged_world_ranks;
  size_t abandoned_flights = 0;

  int size() const { return static_cast<int>(members.size()); }
  const Member& member(int which) const { return members[static_cast<size_t>(which)]; }
  // -1 if that is no member.
  int rank_of(int world_rank) const {
    for (int other = 0; other < size(); ++other) {
      if (member(other).world_rank == world_rank) return other;
    }
    return -1;
  }
  // A rank that a regrouping has left out may still believe that it is a member.
  bool shuns(int world_rank, int claimed_rank) const {
    return origin && !members.empty() &&
           (claimed_rank >= size() || member(claimed_rank).world_rank != world_rank);
  }
  // A message to a destroyed communicator is dropped, which ends its send.
  bool will_never_answer(int other, bool a_send) const {
    const auto how = departures.empty() ? Departure::none : departures[static_cast<size_t>(other)];
    return a_send ? how == Departure::finalizing_with_a_message : how != Departure::none;
  }
  bool settled() const { return unacknowledged_world_ranks.empty() && abandoned_flights == 0; }

  // all_reduce #7 on "world"
  std::string title(Operation operation, uint64_t number) const {
    return join(operation_name(operation), " #", number, " on \"", name, "\"");
  }
};

}  // namespace ferry
