#include "transport/ucx/ucx_workers.hpp"

#include <sys/epoll.h>

#include "bootstrap/packing.hpp"
#include "bootstrap/roster.hpp"
#include "transport/ucx/death_check.hpp"

namespace ferry {

UcxWorkers::UcxWorkers(const UcxJob& job)
    : job_(job), events_(epoll_create1(EPOLL_CLOEXEC)), for_neighbours_(job.ranks_on_node.size()) {
  if (!events_.valid()) fail_with_errno("make an epoll set");
  const size_t on_node = job.ranks_on_node.size();
  const auto open_nics = [&] {
    const std::set<std::string> earlier = listening_addresses();
    for_nics_ = &open_worker(of_nics_.emplace(config_for_nics(job.devices), job.ranks, on_node));
    std::set<std::string> opened = listening_addresses();
    std::erase_if(opened, [&](const std::string& address) { return earlier.contains(address); });
    // With several listeners, one may be on a network private to each host. A connection there is
    // always refused, which would look like a death.
    if (opened.size() == 1) listener_ = *opened.begin();
  };
  const auto open_neighbours = [&]() -> const UcxContext& {
    return of_neighbours_ ? *of_neighbours_
                          : of_neighbours_.emplace(config_for_neighbours(), job.ranks, on_node);
  };
  if (on_node < job.ranks) open_nics();
  has_cuda_ = (of_nics_ ? *of_nics_ : open_neighbours()).has_cuda();

  using enum UcxJob::Neighbours;
  const bool links_neighbours =
      job.neighbours == for_everything || (job.neighbours == for_device_memory && has_cuda_);
  if (!links_neighbours || on_node == 1 || on_node > most_ucx_neighbours) return;
  if (!ucx_may_share_memory()) {  // so the user has asked for a network
    if (for_nics_ == nullptr) open_nics();
    return;
  }
  for (size_t place = 0; place < on_node; ++place) {
    if (job.ranks_on_node[place] != job.rank)
      for_neighbours_[place] = &open_worker(open_neighbours());
  }
}

UcxWorkers::Worker& UcxWorkers::open_worker(const UcxContext& context) {
  Worker& worker = workers_.emplace_back(context);
  epoll_event readable{EPOLLIN, {}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, worker.ucp.event_descriptor(), &readable) != 0) {
    fail_with_errno("watch UCX's events");
  }
  return worker;
}

std::string UcxWorkers::addresses() const {
  const auto address_of = [](const Worker* worker) {
    return worker != nullptr ? worker->ucp.address() : "";
  };
  std::vector<std::string> near(for_neighbours_.size());
  std::transform(for_neighbours_.begin(), for_neighbours_.end(), near.begin(), address_of);
  const bool has_any = workers_.size() > (for_nics_ != nullptr ? 1 : 0);
  return pack_strings({address_of(for_nics_), has_any ? pack_strings(near) : "", listener_});
}

void UcxWorkers::meet(std::vector<std::string> addresses) {
  const std::vector<int>& on_node = job_.ranks_on_node;
  const size_t own_place = position_in(on_node, job_.rank);
  routes_.resize(addresses.size());
  for (size_t rank = 0, place = 0; rank < addresses.size(); ++rank) {
    std::vector<std::string> theirs = unpack_strings(std::exchange(addresses[rank], {}), 3);
    const bool is_neighbour = place < on_node.size() && on_node[place] == static_cast<int>(rank);
    Worker* const own = is_neighbour ? for_neighbours_[place++] : nullptr;
    if (own != nullptr && !theirs[1].empty()) {
      routes_[rank] = {own, unpack_strings(theirs[1], on_node.size())[own_place], ""};
    } else if (!theirs[0].empty()) {
      routes_[rank] = {for_nics_, std::move(theirs[0]), std::move(theirs[2])};
    }
  }
}

int UcxWorkers::arm() {
  for (Worker& worker : workers_) {
    if (ucp_worker_arm(worker.ucp.get()) != UCS_OK) return -1;
  }
  return events_.get();
}

}  // namespace ferry
