// The table of contexts. A rank picks its own id for a communicator before it tells the members,
// so a message never comes before its context, and one with an unknown id is for a closed one.
#include "message/exchange.hpp"

namespace ferry {

Context& Exchange::open_context() {
  if (free_context_slots_.empty()) {
    if (contexts_.size() == Context::slot_limit) {
      fail(FERRY_ERR_UNSUPPORTED, "a rank can have at most ", Context::slot_limit,
           " communicators");
    }
    const auto slot = static_cast<uint32_t>(contexts_.size());
    contexts_.push_back({slot, nullptr});
    free_context_slots_.push_back(slot);
  }
  ContextSlot& slot = contexts_[free_context_slots_.back()];
  slot.context = std::make_unique<Context>();
  slot.context->id = slot.id;
  free_context_slots_.pop_back();
  return *slot.context;
}

void Exchange::set_members(Context& context, int rank, std::vector<Member> members) {
  context.rank = rank;
  context.members = std::move(members);
  for (Early& early : context.early) {
    if (context.shuns(early.peer->rank, early.envelope.source)) drop(early);
  }
  watch_successor(context);
  if (lost_a_peer_) fail_for_lost_member(context);
}

void Exchange::close_context(Context& context) {
  for (Early& early : context.early) drop(early);
  remember(context);
  ContextSlot& slot = contexts_[Context::slot_of(context.id)];
  slot.context.reset();
  const bool worn_out = slot.id > UINT32_MAX - Context::slot_limit;
  if (worn_out) return;
  slot.id += Context::slot_limit;
  free_context_slots_.push_back(Context::slot_of(slot.id));
}

}  // namespace ferry
