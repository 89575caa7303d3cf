#include "topology/machine.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>

#include "base/parse.hpp"
#include "topology/fields.hpp"

namespace ferry {
namespace {

// Whether either set holds at least half of the other. A few shared cores do not make a rank near.
bool mostly_shared(const Cpus& one, const Cpus& other) {
  const size_t shared = (one & other).count();
  return shared > 0 && 2 * shared >= std::min(one.count(), other.count());
}

// By index, or by the start of a UUID that only one card has.
const GpuCard* find_card(const std::vector<GpuCard>& cards, const std::string& entry) {
  size_t index = 0;
  if (std::from_chars(entry.data(), entry.data() + entry.size(), index).ec == std::errc()) {
    return index < cards.size() ? &cards[index] : nullptr;
  }
  const auto matches = [&](const GpuCard& card) { return normalise(card.uuid).starts_with(entry); };
  if (entry.empty() || std::count_if(cards.begin(), cards.end(), matches) != 1) return nullptr;
  return &*std::find_if(cards.begin(), cards.end(), matches);
}

}  // namespace

Locality locality_of(const Machine& machine, const Cpus& cpus) {
  const auto index_in = [&](const auto& parts, auto cpus_of) {
    const auto holds = [&](const Cpus& part) { return contains(part, cpus); };
    const auto found = std::ranges::find_if(parts, holds, cpus_of);
    return static_cast<int16_t>(found == parts.end() ? -1 : found - parts.begin());
  };
  return {.socket = index_in(machine.sockets, std::identity()),
          .numa_node = index_in(machine.numa_nodes, &NumaNode::cpus),
          .cache = index_in(machine.caches, std::identity())};
}

Distance distance(const Cpus& cpus, const Site& site) {
  if (mostly_shared(cpus, site.numa_node)) return {Distance::numa_node};
  if (mostly_shared(cpus, site.socket)) return {Distance::socket};
  return {overlap(cpus, site.socket) || site.socket.none() ? Distance::unknown
                                                           : Distance::other_socket};
}

Distance distance(const Site& one, const Site& other) {
  const auto fork = std::mismatch(one.bridges.begin(), one.bridges.end(), other.bridges.begin(),
                                  other.bridges.end());
  const auto common = static_cast<int>(fork.first - one.bridges.begin());
  // The first is the host bridge, where traffic enters the processor.
  if (common > 1) return {Distance::pci_switch, -common};
  if (overlap(one.numa_node, other.numa_node)) return {Distance::numa_node};
  if (one.socket.none() || other.socket.none()) return {Distance::unknown};
  return {one.socket == other.socket ? Distance::socket : Distance::other_socket};
}

std::string bus_id(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  std::array<char, 40> text{};
  snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", domain, bus, device, function);
  return text.data();
}

// As in CUDA, the list ends at an entry that names no GPU, and is empty if a GPU is named twice.
std::vector<std::string> visible_gpus(std::vector<GpuCard> cards,
                                      const std::optional<std::string>& list) {
  std::sort(cards.begin(), cards.end(),
            [](const GpuCard& a, const GpuCard& b) { return a.bus_id < b.bus_id; });
  std::vector<std::string> visible;
  if (!list) {
    for (const GpuCard& card : cards) visible.push_back(card.bus_id);
    return visible;
  }
  for (const std::string& entry : split(*list, ',')) {
    const GpuCard* card = find_card(cards, normalise(entry));
    if (card == nullptr) break;
    if (std::count(visible.begin(), visible.end(), card->bus_id) > 0) return {};
    visible.push_back(card->bus_id);
  }
  return visible;
}

}  // namespace ferry
