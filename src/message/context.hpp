// A context is a communicator as the message layer knows it.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "message/transfer.hpp"

namespace ferry {

struct NetworkPiece;
struct Unexpected;

// This rank's collective calls on a communicator, numbered from 1. They run one at a time.
class CallRecord {
 public:
  uint64_t posted = 0;
  uint64_t finished = 0;

  uint64_t started() const { return started_; }
  void start(const Signature& call) { recent_[++started_ % recent_.size()] = call.copy(); }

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

// What ferry_comm_relax allows.
struct Leeway {
  size_t* missing = nullptr;  // by rank; null unless the communicator is relaxed
  // Whether the root of a broadcast, scatter or gather talks to each rank itself, at any count.
  bool has_direct_roots = false;
  bool has_noted_short_block = false;
  bool has_noted_overlap = false;

  bool allows_short_blocks(Operation operation) const {
    return missing != nullptr && (has_pair_counts(operation) ||
                                  (has_direct_roots && has_root(operation) && !reduces(operation)));
  }
};

struct Context {
  // An id is a slot in this rank's table and how often that slot has been used.
  static constexpr uint32_t slot_limit = 1 << 20;
  static constexpr uint32_t slot_of(uint32_t id) { return id % slot_limit; }

  uint32_t id = 0;
  int rank = 0;
  std::vector<Member> members;
  int recent_rank = -1;  // saves looking the same member up again
  Peer* recent_neighbour = nullptr;
  Failure failure;
  bool from_shrink = false;
  bool compares_first = false;  // each call's arguments, before any of its data moves
  bool finalizing = false;      // this rank's application will start nothing more on it

  List<Transfer, InContext> transfers;
  List<Unexpected, InContext> unexpected;  // in order of arrival
  List<NetworkPiece, InContext> pieces;
  bool has_used_wildcards = false;

  // What may still touch the buffers of aborted transfers.
  std::vector<int> unacknowledged_world_ranks;
  size_t abandoned_pieces = 0;

  Leeway leeway;
  std::string name;
  CallRecord calls;

  int size() const { return static_cast<int>(members.size()); }
  const Member& member(int which) const { return members[static_cast<size_t>(which)]; }
  // -1 if that is no member.
  int rank_of(int world_rank) const {
    const auto found = std::ranges::find(members, world_rank, &Member::world_rank);
    return found != members.end() ? static_cast<int>(found - members.begin()) : -1;
  }
  // A rank that a shrink has left out may still believe that it is a member.
  bool excludes(int world_rank, int claimed_rank) const {
    return from_shrink && !members.empty() &&
           (claimed_rank >= size() || member(claimed_rank).world_rank != world_rank);
  }
  bool settled() const { return unacknowledged_world_ranks.empty() && abandoned_pieces == 0; }

  // Whether the message differs from one that is `wanted`, with that tag and size, only in being a
  // whole block with room to spare. Notes it if so.
  bool takes_as_short_block(const Envelope& wanted, uint32_t tag, size_t room,
                            const Envelope& message);
  void note_short_block(Operation operation, int source, size_t bytes, size_t room);

  // all_reduce #7 on "world"
  std::string title(Operation operation, uint64_t number) const {
    return join(operation_name(operation), " #", number, " on \"", name, "\"");
  }
};

// A rank picks its own id for a communicator before it tells the members. So no message comes
// before its context, and one with an unknown id is for a closed context. No id is used twice.
class Contexts {
 public:
  Context* find(uint32_t id) const {
    const uint32_t slot = Context::slot_of(id);
    Context* found = slot < slots_.size() ? slots_[slot].get() : nullptr;
    return found != nullptr && found->id == id ? found : nullptr;
  }
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const std::unique_ptr<Context>& context : slots_) {
      if (context) visit(*context);
    }
  }

  Context& open() {
    if (free_ids_.empty()) {
      if (slots_.size() == Context::slot_limit)
        fail(FERRY_ERR_UNSUPPORTED, "a rank can have at most ", slots_.size(), " communicators");
      slots_.emplace_back();
      free_ids_.push_back(static_cast<uint32_t>(slots_.size() - 1));
    }
    Context& context = *(slots_[Context::slot_of(free_ids_.back())] = std::make_unique<Context>());
    context.id = free_ids_.back();
    free_ids_.pop_back();
    return context;
  }
  void close(uint32_t id) {
    slots_[Context::slot_of(id)].reset();
    if (id <= UINT32_MAX - Context::slot_limit) free_ids_.push_back(id + Context::slot_limit);
  }

 private:
  std::vector<std::unique_ptr<Context>> slots_;
  std::vector<uint32_t> free_ids_;
};

}  // namespace ferry
