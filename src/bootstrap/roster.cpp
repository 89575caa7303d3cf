#include "bootstrap/roster.hpp"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/log.hpp"
#include "bootstrap/host.hpp"

namespace ferry {
namespace {

constexpr uint32_t protocol_version = 4;

uint64_t machine_id() {
  std::string boot_id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id;
  return mix_text(0, boot_id.empty() ? host_name() : boot_id);
}

uint64_t namespace_id(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 ? status.st_ino : 0;
}

uint64_t node_id(uint64_t machine) {
  uint64_t id = mix(mix_text(machine, host_name()), geteuid());
  for (const char* path : {"/proc/self/ns/net", "/proc/self/ns/pid"}) {
    id = mix(id, namespace_id(path));
  }
  return id;
}

std::vector<const Setting*> shared_settings() {
  std::vector<const Setting*> shared;
  for (const Setting& setting : setting_table()) {
    if (setting.fingerprint != nullptr) shared.push_back(&setting);
  }
  return shared;
}

Card decode(const std::string& encoded, size_t rank) {
  const auto facts = read_as<Card::Facts>(bytes_of_text(encoded));
  if (facts.protocol != protocol_version) {
    fail(FERRY_ERR_MISMATCH, "rank ", rank, " runs another version of Ferry");
  }
  return {facts, encoded.substr(sizeof facts)};
}

// The ranks of one machine, and the CPUs that any of them may use.
struct Load {
  int ranks = 0;
  cpu_set_t cpus{};
};

bool share_a_core(const Card::Facts& one, const Card::Facts& other) {
  cpu_set_t common;
  CPU_AND(&common, &one.cpus, &other.cpus);
  return one.machine == other.machine && CPU_COUNT(&common) > 0;
}

}  // namespace

Card Card::of_this_process(const Settings& settings) {
  Card card;
  Facts& facts = card.facts;
  facts.protocol = protocol_version;
  facts.pid = getpid();
  facts.machine = machine_id();
  facts.node = node_id(facts.machine);
  facts.network_stack = mix(facts.machine, namespace_id("/proc/self/ns/net"));
  if (getrandom(&facts.token, sizeof facts.token, 0) < 0) fail_with_errno("get random bytes");
  facts.mpi_may_use_tcp = std::getenv("UCX_TLS") != nullptr;
  facts.has_progress_thread = settings.progress_thread;
  facts.debugs_in_detail = logs(DebugLevel::detail);
  size_t index = 0;
  for (const Setting* setting : shared_settings()) {
    facts.shared_settings.at(index++) = setting->fingerprint(settings);
  }
  if (sched_getaffinity(0, sizeof facts.cpus, &facts.cpus) != 0) {
    std::memset(&facts.cpus, 0xff, sizeof facts.cpus);  // more CPUs than a cpu_set_t holds
  }
  return card;
}

std::string Card::encode() const { return std::string(as_text(bytes_of(facts))) + placement_claim; }

Roster::Roster(int rank, const std::vector<std::string>& encoded_cards) : rank_(rank) {
  const Card::Facts first = decode(encoded_cards[0], 0).facts;
  const Card::Facts mine = decode(encoded_cards[static_cast<size_t>(rank)], 0).facts;
  const std::vector<const Setting*> shared = shared_settings();
  std::unordered_map<uint64_t, int> first_ranks;
  std::unordered_map<uint64_t, Load> loads;  // by machine
  std::vector<Load*> loads_by_rank;
  int rivals = 0;
  job_id_ = mix(0, first.token);
  common_interfaces_ = mine.interfaces;
  localities_.reserve(encoded_cards.size());
  for (const std::string& encoded : encoded_cards) {
    const int other = size();
    Card card = decode(encoded, localities_.size());
    const Card::Facts& facts = card.facts;
    for (size_t i = 0; i < shared.size(); ++i) {
      if (facts.shared_settings[i] == first.shared_settings[i]) continue;
      fail(FERRY_ERR_INVALID, shared[i]->name,
           shared[i]->kind == Setting::Kind::path ? "'s file must say" : " must be",
           " the same on all ranks, but rank ", other, " and rank 0 differ");
    }
    localities_.push_back(facts.locality);
    localities_.back().node = first_ranks.try_emplace(facts.node, other).first->second;
    Load& load = *loads_by_rank.emplace_back(&loads[facts.machine]);
    ++load.ranks;
    CPU_OR(&load.cpus, &load.cpus, &facts.cpus);
    rivals += share_a_core(facts, mine) ? 1 : 0;
    mpi_may_use_tcp_ |= facts.mpi_may_use_tcp || facts.node != first.node;
    if (facts.network_stack != mine.network_stack) {
      on_one_network_stack_ = false;
      keep_common(common_interfaces_, facts.interfaces);
    }
    all_have_rdma_ &= facts.has_rdma;
    all_have_tcp_ &= facts.has_tcp;
    all_have_progress_threads_ &= facts.has_progress_thread;
    any_debugs_in_detail_ |= facts.debugs_in_detail;
    if (other == rank) index_on_machine_ = claims_on_machine_.size();
    if (facts.machine == mine.machine) claims_on_machine_.push_back(card.placement_claim);
    if (facts.node != mine.node) continue;
    ranks_on_node_.push_back(other);
    cards_on_node_.push_back(std::move(card));
  }
  for (size_t other = 0; other < localities_.size(); ++other) {
    const Load& load = *loads_by_rank[other];
    localities_[other].crowded = load.ranks > CPU_COUNT(&load.cpus);
  }
  ranks_per_core_ = static_cast<double>(rivals) / std::max(CPU_COUNT(&mine.cpus), 1);
}

}  // namespace ferry
