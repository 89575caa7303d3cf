// Members that can never arrive, because they have destroyed the communicator or are finalizing.
//
// Such a rank says nothing unasked, since that would take a message from every rank to every
// other. A rank that has waited for it for half a second sends a query.
#pragma once

#include "health/failures.hpp"
#include "health/stall.hpp"

namespace ferry {

class Departures {
 public:
  enum class How : uint8_t { not_at_all, destroyed, finalizing, finalizing_with_a_message };

  Departures(Messenger& messenger, Failures& failures)
      : messenger_(messenger), failures_(failures) {}

  // These answer a query. The answer follows every message that this rank will send the asker.
  void tell_destroyed(Peer& peer, uint32_t their_context);
  void tell_finalizing(Peer& peer, Context& context, uint32_t their_context);
  void on_departed(Peer& peer, const Envelope& envelope);
  uint64_t count() const { return count_; }  // that this rank has heard of, so far

  // A message to a destroyed communicator is dropped, which ends its send.
  bool will_never_answer(const Context& context, int rank, bool a_send) const {
    const How how = how_of(context, rank);
    return a_send ? how == How::finalizing_with_a_message : how != How::not_at_all;
  }
  // `rank` may be FERRY_ANY_SOURCE.
  void fail(Context& context, int rank, const std::string& title);
  void close(const Context& context) { known_.erase(context.id); }

 private:
  How how_of(const Context& context, int rank) const;

  Messenger& messenger_;
  Failures& failures_;
  std::unordered_map<uint32_t, std::vector<How>> known_;  // by context and rank
  uint64_t count_ = 0;
};

}  // namespace ferry
