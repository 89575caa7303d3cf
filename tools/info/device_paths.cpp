// Sends a message in each kind of GPU memory, and asks Ferry which way it took.
#include <ferry/inspect.h>

#include <array>
#include <stdexcept>

#include "../device.hpp"
#include "report.hpp"

namespace info {
namespace {

constexpr size_t message_bytes = size_t{1} << 20;

struct Kind {
  const char* name;
  tools::DeviceMemory memory;
};
constexpr std::array<Kind, 4> kinds = {{{"cudaMalloc", tools::DeviceMemory::plain},
                                        {"cudaMallocManaged", tools::DeviceMemory::managed},
                                        {"cudaMallocAsync", tools::DeviceMemory::pooled},
                                        {"cuMemMap", tools::DeviceMemory::mapped}}};

// Both ranks call it. Rank 0's answer is the one that counts.
DevicePath try_kind(ferry_comm world, int sender, const Kind& kind) {
  const bool receives = ferry_rank(world) == 0;
  const int peer = receives ? sender : 0;
  DevicePath row{kind.name, sender, "", "the sender could not allocate it"};
  std::unique_ptr<tools::Device> device;
  tools::Allocation buffer;
  try {
    device = tools::open_device();
    buffer = device->allocate(message_bytes, kind.memory);
  } catch (const std::runtime_error& error) {
    row.why = error.what();
  }
  const bool ready = buffer != nullptr;
  bool peer_ready = false;
  ferry_request told = nullptr;
  require(ferry_isend(world, &ready, 1, FERRY_BOOL, peer, 0, &told));
  require(ferry_recv(world, &peer_ready, 1, FERRY_BOOL, peer, 0, nullptr));
  require(ferry_wait(&told));
  if (!ready || !peer_ready) return row;
  if (!receives) {
    require(ferry_send(world, buffer.get(), message_bytes, FERRY_BYTE, peer, 0));
    return row;
  }
  ferry_path path{};
  const char* why = nullptr;
  require(ferry_recv(world, buffer.get(), message_bytes, FERRY_BYTE, peer, 0, nullptr));
  require(ferry_device_path(world, peer, &path, &why));
  return {kind.name, sender, ferry_path_name(path), why};
}

}  // namespace

void add_device_paths(Report& report, ferry_comm world) {
  // The first rank with a GPU on rank 0's host, and the first on another.
  std::array<int, 2> senders{};
  const std::vector<Rank>& ranks = report.ranks;
  for (size_t rank = 1; rank < ranks.size() && !ranks[0].gpu.empty(); ++rank) {
    int& sender = senders[ranks[rank].host == ranks[0].host ? 0 : 1];
    if (sender == 0 && !ranks[rank].gpu.empty()) sender = static_cast<int>(rank);
  }
  require(ferry_broadcast(world, senders.data(), senders.size(), FERRY_INT32, 0, nullptr));
  const int rank = ferry_rank(world);
  for (const int sender : senders) {
    if (sender == 0 || (rank != 0 && rank != sender)) continue;
    for (const Kind& kind : kinds) report.device_paths.push_back(try_kind(world, sender, kind));
  }
}

}  // namespace info
