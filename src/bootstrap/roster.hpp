// What every rank tells the others at start-up, and what follows from it.
#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/locality.hpp"
#include "base/settings.hpp"
#include "bootstrap/interfaces.hpp"

namespace ferry {

struct Card {
  struct Facts {
    uint32_t protocol = 0;  // changes whenever ranks of two builds could not talk
    int32_t pid = 0;
    uint64_t machine = 0;        // equal for ranks that compete for the same cores
    uint64_t node = 0;           // equal for ranks that can share memory and see each other's pids
    uint64_t network_stack = 0;  // equal for ranks that share a loopback interface
    uint64_t token = 0;          // random; names the doorbell
    uint64_t token_address = 0;
    bool mpi_may_use_tcp = false;
    bool has_progress_thread = false;
    bool debugs_in_detail = false;
    bool has_rdma = false;  // that UCX can drive
    bool has_tcp = false;
    Interfaces interfaces{};
    std::array<uint64_t, 8> shared_settings{};
    cpu_set_t cpus{};
    Locality locality;  // within the node
  };
  Facts facts;
  std::string placement_claim;

  // Fills in everything except placement_claim, locality, token_address and the fields about the
  // network.
  static Card of_this_process(const Settings& settings);
  std::string encode() const;
};

// Returns the size of `ranks` if the rank is not in it.
inline size_t position_in(const std::vector<int>& ranks, int rank) {
  return static_cast<size_t>(std::find(ranks.begin(), ranks.end(), rank) - ranks.begin());
}

class Roster {
 public:
  // Throws if the ranks' builds or shared settings differ.
  Roster(int rank, const std::vector<std::string>& encoded_cards);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(localities_.size()); }
  // Only the cards of this node are kept.
  const Card& operator[](int rank) const {
    return cards_on_node_.at(position_in(ranks_on_node_, rank));
  }

  // Random, and the same on all ranks of one start.
  uint64_t job_id() const { return job_id_; }

  // A node is identified by its lowest rank.
  int node_of(int rank) const { return locality(rank).node; }
  const Locality& locality(int rank) const { return localities_[static_cast<size_t>(rank)]; }
  // In ascending order, with this rank.
  const std::vector<int>& ranks_on_node() const { return ranks_on_node_; }
  // The placement claims of the ranks that share this kernel, even from other containers.
  const std::vector<std::string>& claims_on_machine() const { return claims_on_machine_; }
  size_t index_on_machine() const { return index_on_machine_; }
  bool on_one_node() const { return ranks_on_node_.size() == localities_.size(); }
  // The number of ranks that may run on this rank's cores, divided by the number of those cores.
  double ranks_per_core() const { return ranks_per_core_; }
  bool crowded() const { return ranks_per_core_ > 1; }
  bool mpi_may_use_tcp() const { return mpi_may_use_tcp_ && size() > 1; }
  bool on_one_network_stack() const { return on_one_network_stack_; }
  // This rank's interfaces on whose subnets every other host has an address.
  const Interfaces& common_interfaces() const { return common_interfaces_; }
  bool all_have_rdma() const { return all_have_rdma_; }
  bool all_have_tcp() const { return all_have_tcp_; }
  bool all_have_progress_threads() const { return all_have_progress_threads_; }
  bool any_debugs_in_detail() const { return any_debugs_in_detail_; }

 private:
  int rank_;
  uint64_t job_id_ = 0;
  std::vector<Locality> localities_;
  std::vector<int> ranks_on_node_;
  std::vector<Card> cards_on_node_;
  std::vector<std::string> claims_on_machine_;
  size_t index_on_machine_ = 0;
  double ranks_per_core_ = 1;
  bool mpi_may_use_tcp_ = false;
  Interfaces common_interfaces_{};
  bool on_one_network_stack_ = true;
  bool all_have_rdma_ = true;
  bool all_have_tcp_ = true;
  bool all_have_progress_threads_ = true;
  bool any_debugs_in_detail_ = false;
};

}  // namespace ferry
