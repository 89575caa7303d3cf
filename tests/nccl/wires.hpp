// Bytes between the ranks of a test-only NCCL communicator, through a shared file.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace fake_nccl {

// Collectives and messages never meet each other.
enum class Kind : uint8_t { collective, message };

struct Transfer {
  bool sends;
  int peer;
  std::span<std::byte> bytes;
  uint64_t label = 0;  // both sides' must be equal, as must their lengths
};

class Wires {
 public:
  static constexpr int most_ranks = 16;

  // Stops the process if the file cannot be mapped.
  Wires(const std::string& name, int ranks, int rank, uint64_t gpu);
  ~Wires();
  Wires(const Wires&) = delete;
  Wires& operator=(const Wires&) = delete;

  bool all_have_joined();
  bool two_share_a_gpu() const;
  // A connection for messages is ready once both sides have asked for it.
  bool connect(bool sends, int peer);

  // Runs them all at once, each pair's in order. A send ends only once it has been received. One
  // that its peer disagrees with hangs, as it may in NCCL. Returns false once `aborted` is set.
  bool run(Kind kind, std::span<const Transfer> transfers, const std::atomic<bool>& aborted);

 private:
  struct Wire;
  struct Board;

  Wire& wire(Kind kind, bool sends, int peer) const;

  std::string name_;
  int ranks_;
  int rank_;
  Board* board_;
};

}  // namespace fake_nccl
