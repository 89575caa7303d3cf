// This rank's shrinks. Each is kept for as long as the context that it makes, since members may go
// on asking about it after the parent is closed.
#pragma once

#include <map>

#include "health/shrink.hpp"

namespace ferry {

class Shrinks {
 public:
  Shrinks(Messenger& messenger, Failures& failures) : messenger_(messenger), failures_(failures) {}

  Shrink& start(const Context& parent, Context& child, Duration timeout) {
    History& history = histories_[parent.id];
    const uint32_t number = ++history.started;
    child.from_shrink = any_started_ = true;
    return by_child_
        .try_emplace(child.id, messenger_, failures_, parent, number, child.id, timeout,
                     number <= history.missed)
        .first->second;
  }
  bool any_started() const { return any_started_; }
  void close(const Context& context) { by_child_.erase(context.id); }

  void on_message(Peer& peer, const ShrinkMessage& message, Bytes payload) {
    for (auto& [child, shrink] : by_child_) {
      if (shrink.concerns(message)) return shrink.take(peer, message, payload);
    }
    // So this rank has not started that shrink, or has closed its child.
    using Type = ShrinkMessage::Type;
    Context* parent = messenger_.contexts.find(message.parent);
    History& history = histories_[message.parent];
    const bool is_new = parent != nullptr && message.number > history.started;
    if (message.type == Type::decision && is_new) {
      history.missed = std::max(history.missed, message.number);
      // A rank that the others have lost hears of their failure in no other way.
      failures_.fail(*parent,
                     {FERRY_ERR_PEER_LOST, join("the other ranks of \"", parent->name,
                                                "\" have gone on without rank ", parent->rank)},
                     Tell::nobody);
    }
    if (!message.is_question() || (is_new && !parent->finalizing)) return;
    const Type type = history.started > 0 ? Type::perhaps_in_another_group : Type::out_for_good;
    messenger_.control.send(
        peer,
        ShrinkMessage{.type = type, .parent = message.senders_parent, .number = message.number});
  }

 private:
  struct History {
    uint32_t started = 0;
    uint32_t missed = 0;  // the others have finished these without this rank
  };

  Messenger& messenger_;
  Failures& failures_;
  std::map<uint32_t, Shrink> by_child_;
  std::map<uint32_t, History> histories_;  // by parent, open or closed
  bool any_started_ = false;
};

}  // namespace ferry
