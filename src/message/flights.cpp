// Payloads that the network moves from buffer to buffer, in host or device memory.
#include "message/exchange.hpp"

namespace ferry {

Flight& Exchange::launch(Transfer& transfer, bool sending) {
  Flight& flight = flights_.take();
  flight = {&transfer, transfer.peer, transfer.context->id, sending ? 0 : transfer.envelope.size,
            sending};
  transfer.peer->bytes_coming += flight.bytes_coming;
  transfer.flight = &flight;
  network_in_use_ = true;
  return flight;
}

// UCX before 1.19 needs a current context whenever it touches device memory.
void Exchange::enter_context_of(const Location& location, std::optional<ContextScope>& scope) {
  if (!location.on_device()) return;
  network_gpu_ = &gpus_[location.device];
  scope.emplace(*network_gpu_);
}

void Exchange::offer(Send& send, const Envelope& envelope) {
  std::optional<ContextScope> scope;
  enter_context_of(send.location, scope);
  network_.offer(send.peer->rank, envelope, {send.data, send.bytes, send.location.on_device()},
                 &launch(send, true));
}

void Exchange::fetch(Receive& receive, Offer* offer) {
  std::optional<ContextScope> scope;
  enter_context_of(receive.location, scope);
  network_.fetch(offer, {receive.data, receive.envelope.size, receive.location.on_device()},
                 &launch(receive, false));
}

void Exchange::on_payload(Peer& peer, const Envelope& envelope, Offer* offer) {
  Receive* receive = find_matched(peer, envelope.tag);
  if (receive == nullptr) return network_.decline(offer);  // aborted
  receive->awaits_offer = false;
  --expected_offers_;
  fetch(*receive, offer);
}

void Exchange::on_completion(void* token, const char* error) {
  Flight& landed = *static_cast<Flight*>(token);
  const Flight flight = landed;
  flights_.give_back(landed);
  flight.peer->bytes_coming -= flight.bytes_coming;
  flight.peer->heard = true;
  if (flight.transfer == nullptr) {
    if (Context* context = find_context(flight.context)) --context->abandoned_flights;
    return;
  }
  flight.transfer->flight = nullptr;
  if (error != nullptr) return on_unreachable(flight.peer->rank, error);
  Transfer& transfer = *flight.transfer;
  const ferry_path path = transfer.location.on_device() ? FERRY_PATH_UCX_CUDA : network_path_;
  if (!flight.sending) {
    count(path, transfer.envelope.size);
    return finish(transfer, Outcome::delivered);
  }
  // Unless the receiver has asked for a stream instead, the end of the offer is its answer.
  auto& send = static_cast<Send&>(transfer);
  if (std::exchange(send.awaits_reply, false)) count(path, send.bytes);
  finish_if_released(send);
}

void Exchange::on_unreachable(int rank, const char* reason) {
  lose(peer_at(rank), join("cannot be reached (", reason, ")"));
}

void Exchange::notice_staging() {
  if (std::exchange(staging_noticed_, true) || settings_.cuda == CudaChoice::staged) return;
  if (network_path_ != FERRY_PATH_UCX || !shm_.first_on_node_to_say(Notice::staging)) return;
  warn(
      "UCX has no CUDA support here, so device buffers are staged through host memory; a UCX "
      "built with CUDA is faster, and FERRY_CUDA=staged silences this");
}

}  // namespace ferry
