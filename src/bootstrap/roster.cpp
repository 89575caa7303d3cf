#include "bootstrap/roster.hpp"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ferry {
namespace {

constexpr uint32_t protocol_version = 1;

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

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

}  // namespace

Card Card::of_this_process(const Settings& settings) {
  Card card;
  Facts& facts = card.facts;
  facts.protocol = protocol_version;
  facts.pid = getpid();
  facts.machine = machine_id();
  facts.node = node_id(facts.machine);
  if (getrandom(&facts.token, sizeof facts.token, 0) < 0) fail_with_errno("get random bytes");
  facts.mpi_may_use_tcp = std::getenv("UCX_TLS") != nullptr;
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
  const std::vector<const Setting*> shared = shared_settings();
  std::unordered_map<uint64_t, int> first_ranks;
  for (const std::string& encoded : encoded_cards) {
    const Card& card = cards_.emplace_back(decode(encoded, cards_.size()));
    nodes_.push_back(first_ranks.try_emplace(card.facts.node, size() - 1).first->second);
    for (size_t i = 0; i < shared.size(); ++i) {
      if (card.facts.shared_settings[i] != cards_[0].facts.shared_settings[i]) {
        fail(FERRY_ERR_INVALID, shared[i]->name, " must be the same on all ranks, but rank ",
             cards_.size() - 1, " and rank 0 differ");
      }
    }
  }
}

std::vector<int> Roster::ranks_on_node() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size(); ++rank) {
    if (node_of(rank) == node_of(rank_)) ranks.push_back(rank);
  }
  return ranks;
}

bool Roster::crowded() const {
  const Card::Facts& mine = (*this)[rank_].facts;
  const auto rivals = std::count_if(cards_.begin(), cards_.end(), [&](const Card& card) {
    cpu_set_t common;
    CPU_AND(&common, &mine.cpus, &card.facts.cpus);
    return card.facts.machine == mine.machine && CPU_COUNT(&common) > 0;
  });
  return rivals > CPU_COUNT(&mine.cpus);
}

bool Roster::mpi_may_use_tcp() const {
  return size() > 1 && std::any_of(cards_.begin(), cards_.end(), [&](const Card& card) {
           return card.facts.mpi_may_use_tcp || card.facts.node != cards_[0].facts.node;
         });
}

}  // namespace ferry
