// Device memory that UCX would mishandle takes the direct path through plain buffers of Ferry's
// own, on either side or both. One piece is copied on the GPU while the network moves another.
//
//   a sent piece:      waits for room -> is copied into its buffer -> is in the network
//   a received piece:  waits for room -> is in the network -> is copied out of its buffer
#pragma once

#include "gpu/scratch.hpp"
#include "message/paths/path.hpp"

namespace ferry {

class DirectPath;

// A part of a payload that the network moves. That cannot be cancelled, so it may outlive its
// transfer.
struct NetworkPiece : Linked<>, Linked<InContext> {
  Transfer* transfer = nullptr;  // null once that is aborted
  Peer* peer = nullptr;
  uint32_t context = 0;
  int device = Location::host;
  size_t offset = 0;  // in the payload
  size_t bytes = 0;
  bool sending = false;
  bool in_network = false;

  // If it is relayed.
  Offer* offer = nullptr;  // until there is a buffer to fetch it into
  ScratchPool::Allocation* relay = nullptr;
  Gpu* gpu = nullptr;
  Ticket ticket = 0;  // of the copy between the two buffers
};

class Relay : Path {
 public:
  static constexpr size_t piece_bytes = 8 * MiB;

  Relay(const Path& shared, DirectPath& direct) : Path(shared), direct_(direct) {}

  // These return whether anything moved.
  bool start_pieces(Peer& peer);
  bool poll();
  bool waits_for_gpu() const { return !copying_.empty(); }

  void copy_out(NetworkPiece& piece);
  void give_back_buffer(NetworkPiece& piece);

 private:
  bool has_room(const Peer& peer, bool sending, size_t bytes) const;
  void take_buffer(NetworkPiece& piece);

  DirectPath& direct_;
  ScratchPool buffers_{gpus_};
  List<NetworkPiece> copying_;
  std::array<size_t, 2> bytes_held_{};  // by whether this rank sends
};

}  // namespace ferry
