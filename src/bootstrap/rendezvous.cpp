#include "bootstrap/rendezvous.hpp"

#include "bootstrap/arrivals.hpp"

namespace ferry {
namespace {

// How long to wait for the previous round's rank 0, in another process, to release the port.
constexpr Duration handover_limit = 10s;

// Reports this rank 0 to another job that is starting at the same endpoint, since that job may be
// unable to tell our ranks from its own.
void tell_rival(const StoreEndpoint& endpoint) {
  try {
    // Only the greeting is hurried, since whatever has the port may not be a store.
    const std::shared_ptr<Store> store = endpoint.connect(Deadline(0s));
    const Deadline deadline = queue::promptly();
    if (store->find(queue::tickets_key, deadline))
      Arrival::of_this_process(endpoint).file(*store, deadline);
  } catch (const Error&) {
    return;  // no job is starting there
  }
}

std::shared_ptr<TcpServer> serve_endpoint(const StoreEndpoint& endpoint, Duration patience) {
  try {
    return endpoint.serve(patience);
  } catch (const Error&) {
    tell_rival(endpoint);
    throw;
  }
}

}  // namespace

void Rendezvous::meet(const Deadline& deadline, bool returning) {
  Admission admission;
  if (identity().rank == 0) {
    if (endpoint_.serve) server_ = serve_endpoint(endpoint_, returning ? handover_limit : 0s);
    queue_ = endpoint_.connect(deadline.with_grace());
    admission = {queue_, receive_ranks(*queue_, endpoint_, server_.get(), deadline)};
  } else {
    admission = join_round(endpoint_, deadline, returning);
  }
  round_ = open_prefix_store(std::move(admission.store), "round/" + admission.round);
}

void Rendezvous::announce_end() noexcept {
  if (!serves() || !queue_) return;
  try {
    server_->announce_end();
    std::exchange(queue_, nullptr)->set(queue::over_key, "", queue::promptly());
  } catch (const std::exception&) {
    return;  // then newcomers cannot reach the server either
  }
}

Rendezvous::~Rendezvous() {
  announce_end();
  round_.reset();
  if (serves()) server_->linger(Deadline(linger_limit_));
}

}  // namespace ferry
