#include "health/departures.hpp"

namespace ferry {
namespace {

struct Departed {
  static constexpr Kind kind = Kind::departed;
  uint32_t context;
  Departures::How how;
};

}  // namespace

void Departures::tell_destroyed(Peer& peer, uint32_t their_context) {
  messenger_.control.send(peer, Departed{their_context, How::destroyed});
}

void Departures::tell_finalizing(Peer& peer, Context& context, uint32_t their_context) {
  if (peer.outbox.find([&](const Send& send) { return send.context == &context; })) return;
  const bool strands_a_send = context.unexpected.find([&](const Unexpected& message) {
    return message.peer == &peer && message.envelope.kind != Kind::eager;
  });
  messenger_.control.send(
      peer,
      Departed{their_context, strands_a_send ? How::finalizing_with_a_message : How::finalizing});
}

void Departures::on_departed(Peer& peer, const Envelope& envelope) {
  const auto news = header_of<Departed>(envelope);
  Context* context = messenger_.contexts.find(news.context);
  const int rank = context != nullptr ? context->rank_of(peer.rank) : -1;
  if (rank < 0) return;
  known_[context->id].resize(context->members.size());
  known_[context->id][static_cast<size_t>(rank)] = news.how;
  ++count_;

  // A collective needs every member, whether or not a thread is waiting for it.
  const Transfer* stuck = context->transfers.find([&](const Transfer& transfer) {
    const bool needs_peer = transfer.state == State::posted || transfer.state == State::announced;
    return needs_peer && transfer.peer == &peer && transfer.envelope.collective() &&
           will_never_answer(*context, rank, transfer.is_send());
  });
  if (stuck != nullptr)
    fail(*context, rank, context->title(stuck->envelope.operation, context->calls.started()));
}

Departures::How Departures::how_of(const Context& context, int rank) const {
  const auto found = known_.find(context.id);
  return found != known_.end() ? found->second[static_cast<size_t>(rank)] : How::not_at_all;
}

void Departures::fail(Context& context, int rank, const std::string& title) {
  std::string why = "every other rank has called ferry_finalize or destroyed the communicator";
  if (rank != FERRY_ANY_SOURCE) {
    const bool destroyed = how_of(context, rank) == How::destroyed;
    why = join("rank ", rank, " has ",
               destroyed ? "destroyed the communicator" : "called ferry_finalize",
               ", so it will never take part");
  }
  failures_.fail(context, {FERRY_ERR_PEER_LOST, join(title, ": ", why)}, Tell::members,
                 Cause::departure);
}

}  // namespace ferry
