#include "wires.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace fake_nccl {

// It holds one piece of a transfer at a time.
struct Wires::Wire {
  std::atomic<bool> sender_connected, receiver_connected, is_full;
  uint64_t label, whole_bytes;
  std::array<std::byte, 1 << 20> piece;
};

struct Wires::Board {
  std::array<std::atomic<uint64_t>, most_ranks> gpus;
  std::atomic<int> joined;
  Wire wires[2][most_ranks][most_ranks];
};

Wires::Wires(const std::string& name, int ranks, int rank, uint64_t gpu)
    : name_(name), ranks_(ranks), rank_(rank) {
  const int file = shm_open(name.c_str(), O_CREAT | O_RDWR, 0600);
  if (file < 0 || ftruncate(file, sizeof(Board)) != 0) std::abort();
  void* const memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) std::abort();
  close(file);
  board_ = static_cast<Board*>(memory);
  board_->gpus[static_cast<size_t>(rank)] = gpu;
  if (++board_->joined == ranks) shm_unlink(name.c_str());
}

Wires::~Wires() {
  if (!all_have_joined()) shm_unlink(name_.c_str());
  munmap(board_, sizeof(Board));
}

bool Wires::all_have_joined() { return board_->joined == ranks_; }

bool Wires::two_share_a_gpu() const {
  std::vector<uint64_t> gpus(board_->gpus.begin(), board_->gpus.begin() + ranks_);
  std::sort(gpus.begin(), gpus.end());
  return std::adjacent_find(gpus.begin(), gpus.end()) != gpus.end();
}

Wires::Wire& Wires::wire(Kind kind, bool sends, int peer) const {
  return board_->wires[static_cast<size_t>(kind)][sends ? rank_ : peer][sends ? peer : rank_];
}

bool Wires::connect(bool sends, int peer) {
  Wire& between = wire(Kind::message, sends, peer);
  (sends ? between.sender_connected : between.receiver_connected) = true;
  return between.sender_connected && between.receiver_connected;
}

bool Wires::run(Kind kind, std::span<const Transfer> transfers, const std::atomic<bool>& aborted) {
  std::vector<size_t> moved(transfers.size());
  std::vector<bool> done(transfers.size());
  for (int idle_turns = 0; std::count(done.begin(), done.end(), false) > 0; ++idle_turns) {
    if (aborted) return false;
    std::vector<const Wire*> in_use;
    for (size_t i = 0; i < transfers.size(); ++i) {
      const Transfer& transfer = transfers[i];
      Wire& its = wire(kind, transfer.sends, transfer.peer);
      if (done[i] || std::count(in_use.begin(), in_use.end(), &its) > 0) continue;
      in_use.push_back(&its);
      if (its.is_full == transfer.sends) continue;
      const std::span<std::byte> rest = transfer.bytes.subspan(moved[i]);
      const size_t bytes = std::min(rest.size(), its.piece.size());
      if (!transfer.sends &&
          (its.label != transfer.label || its.whole_bytes != transfer.bytes.size()))
        continue;
      idle_turns = 0;
      moved[i] += bytes;
      done[i] = transfer.sends ? rest.empty() : bytes == rest.size();
      if (rest.empty()) continue;
      if (transfer.sends) {
        its.label = transfer.label;
        its.whole_bytes = transfer.bytes.size();
        std::memcpy(its.piece.data(), rest.data(), bytes);
      } else {
        std::memcpy(rest.data(), its.piece.data(), bytes);
      }
      its.is_full = transfer.sends;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(std::min(idle_turns * 10, 1000)));
  }
  return true;
}

}  // namespace fake_nccl
