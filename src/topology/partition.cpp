#include "topology/partition.hpp"

#include <algorithm>

#include "topology/apportion.hpp"

namespace ferry {
namespace {

std::vector<Cpus> threads_of(const Cpus& cpus) {
  std::vector<Cpus> threads;
  for (size_t cpu = 0, count = cpus.count(); threads.size() < count; ++cpu) {
    if (cpus[cpu]) threads.push_back(Cpus().set(cpu));
  }
  return threads;
}

// A thread that the machine does not list counts as a core.
std::vector<Cpus> cores_of(const Machine& machine, Cpus cpus) {
  std::vector<Cpus> cores;
  for (const Cpus& core : machine.cores) {
    if (overlap(core, cpus)) cores.push_back(core & cpus);
    cpus &= ~core;
  }
  for (const Cpus& thread : threads_of(cpus)) cores.push_back(thread);
  return cores;
}

// The runs of cores that have a socket and a NUMA node in common.
std::vector<Place> places_of(const Machine& machine, const std::vector<Cpus>& cores) {
  std::vector<Place> places;
  auto last_node = machine.numa_nodes.end();
  for (const Cpus& core : cores) {
    const auto node = std::find_if(machine.numa_nodes.begin(), machine.numa_nodes.end(),
                                   [&](const NumaNode& each) { return overlap(each.cpus, core); });
    const auto found = std::find_if(machine.sockets.begin(), machine.sockets.end(),
                                    [&](const Cpus& each) { return overlap(each, core); });
    const auto socket = static_cast<size_t>(found - machine.sockets.begin());
    if (places.empty() || node != last_node || socket != places.back().group) {
      places.push_back({0, socket});
    }
    ++places.back().units;
    last_node = node;
  }
  return places;
}

std::vector<Cpus> partition_whole_cores(const Machine& machine, const std::vector<Cpus>& cores,
                                        size_t ranks) {
  // The slowest rank limits the job, so boundaries are ignored if they would halve a rank's share.
  const size_t half = (cores.size() / ranks + 1) / 2;
  std::vector<size_t> shares = apportion(places_of(machine, cores), ranks, half);
  if (shares.empty()) shares = even_shares(cores.size(), ranks);
  std::vector<Cpus> parts;
  auto core = cores.begin();
  for (size_t share : shares) {
    for (parts.emplace_back(); share > 0; --share) parts.back() |= *core++;
  }
  return parts;
}

// Used when there are more ranks than cores. Each extra rank joins the core that leaves the most
// hardware threads per rank.
std::vector<size_t> ranks_on_each(const std::vector<Cpus>& cores, size_t ranks) {
  std::vector<size_t> threads;
  threads.reserve(cores.size());
  for (const Cpus& core : cores) threads.push_back(core.count());
  std::vector<size_t> load(cores.size(), 1);
  for (size_t left = ranks - cores.size(); left > 0;) {
    std::vector<size_t> roomiest{0};
    for (size_t core = 1; core < cores.size(); ++core) {
      const size_t room = threads[core] * (load[roomiest[0]] + 1);
      const size_t most = threads[roomiest[0]] * (load[core] + 1);
      if (room > most) roomiest.clear();
      if (room >= most) roomiest.push_back(core);
    }
    const size_t placed = std::min(left, roomiest.size());
    for (size_t i = 0; i < placed; ++i) ++load[roomiest[i * roomiest.size() / placed]];
    left -= placed;
  }
  return load;
}

std::vector<Cpus> partition_threads(const std::vector<Cpus>& cores, size_t ranks) {
  const std::vector<size_t> load = ranks_on_each(cores, ranks);
  std::vector<Cpus> parts;
  for (size_t core = 0; core < cores.size(); ++core) {
    const std::vector<Cpus> threads = threads_of(cores[core]);
    size_t next = 0;
    for (size_t share : even_shares(threads.size(), load[core])) {
      // A rank that gets no thread of its own shares the next rank's.
      for (parts.push_back(threads[next]); share > 0; --share) parts.back() |= threads[next++];
    }
  }
  return parts;
}

}  // namespace

size_t count_cores(const Machine& machine, const Cpus& cpus) {
  const auto used = [&](const Cpus& core) { return overlap(core, cpus); };
  return static_cast<size_t>(std::count_if(machine.cores.begin(), machine.cores.end(), used));
}

std::vector<Cpus> partition_cpus(const Machine& machine, const Cpus& cpus, size_t ranks) {
  if (ranks <= 1 || cpus.count() <= 1) return std::vector(ranks, cpus);
  const std::vector<Cpus> cores = cores_of(machine, cpus);
  return ranks <= cores.size() ? partition_whole_cores(machine, cores, ranks)
                               : partition_threads(cores, ranks);
}

}  // namespace ferry
