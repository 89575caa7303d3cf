// Members that can never arrive, because they have destroyed the communicator or are finalizing.
//
// Such a rank says nothing unasked: that would be a message from every rank to every other. A rank
// that has waited for it for half a second asks.
#include "message/exchange.hpp"

namespace ferry {
namespace {

constexpr size_t most_remembered_failures = 64;

}  // namespace

void Exchange::remember(const Context& closing) {
  if (closing.regroupings > 0) regrouped_contexts_.insert(closing.id);
  if (!closing.failure) return;
  if (failed_contexts_.size() == most_remembered_failures) failed_contexts_.pop_front();
  failed_contexts_.push_back({closing.id, closing.rank, closing.failure, closing.cause});
}

// If this rank destroyed it because it had failed, the asker should blame that failure.
void Exchange::answer_for_closed_context(Peer& peer, const Envelope& question) {
  const auto theirs = static_cast<uint32_t>(question.size);
  const auto failed = std::ranges::find(failed_contexts_, question.context, &FailedContext::id);
  if (failed != failed_contexts_.end()) return tell_failure(peer, *failed, theirs);
  send_note(peer, {.count = Departure::destroyed, .context = theirs, .kind = Kind::departed});
  if (question.kind != Kind::roll_call) return;
  send_note(peer,
            {.size = UINT64_MAX,  // it may well have made every call
             .context = theirs,
             .source = -1,
             .root = -1,
             .kind = Kind::whereabouts},
            bytes_of_text("has destroyed this communicator"));
}

// The answer comes after every message that this rank will ever start with the asker.
void Exchange::answer_if_finalizing(Peer& peer, Context& context, uint32_t theirs) {
  const auto is_ours = [&](const Transfer& transfer) { return transfer.context == &context; };
  if (!context.left || witness_->has_work_on(context) || peer.outbox.find(is_ours) != nullptr)
    return;
  const auto awaits_a_receive = [&](const Early& early) {
    return early.peer == &peer && early.envelope.kind != Kind::message;
  };
  const bool strands = context.early.find(awaits_a_receive) != nullptr;
  send_note(peer, {.count = strands ? Departure::finalizing_with_a_message : Departure::finalizing,
                   .context = theirs,
                   .kind = Kind::departed});
}

void Exchange::on_departed(Peer& peer, const Envelope& envelope) {
  Context* context = find_context(envelope.context);
  const int rank = context != nullptr ? context->rank_of(peer.rank) : -1;
  if (rank < 0) return;
  context->departures.resize(context->members.size());
  context->departures[static_cast<size_t>(rank)] = static_cast<Departure::Value>(envelope.count);
  ++departures_;

  // A collective needs every member, whether or not a thread is waiting for it.
  const auto in_collective = [&](const Transfer& transfer) {
    return transfer.context == context && transfer.envelope.collective();
  };
  const Transfer* stuck = peer.posted[1].find(in_collective);
  if (stuck == nullptr && context->will_never_answer(rank, true))
    stuck = peer.announced.find(in_collective);
  if (stuck == nullptr) return;
  fail_for_departure(*context, rank,
                     context->title(stuck->envelope.operation, context->calls.started()));
}

void Exchange::fail_for_departure(Context& context, int rank, const std::string& title) {
  const auto how = [&] {
    if (rank == FERRY_ANY_SOURCE)
      return std::string(
          "every other rank has called ferry_finalize or destroyed the communicator");
    const bool destroyed = context.departures[static_cast<size_t>(rank)] == Departure::destroyed;
    return join("rank ", rank, " has ",
                destroyed ? "destroyed the communicator" : "called ferry_finalize",
                ", so it will never take part");
  };
  if (context.failure) return;
  context.cause = Cause::departure;
  fail_context(context, {FERRY_ERR_PEER_LOST, join(title, ": ", how())});
}

}  // namespace ferry
