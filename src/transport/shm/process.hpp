// Another rank's process on this node: whether it lives, and direct copies to and from its memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/descriptor.hpp"
#include "bootstrap/roster.hpp"
#include "transport/shm/mapped_heap.hpp"

namespace ferry {

class Process {
 public:
  // Lets the node's other ranks copy from and to this process, which Yama may otherwise forbid.
  static void admit_neighbours();
  static void shut_out_neighbours();

  explicit Process(const Card& card);

  bool has_ended() const;
  // Becomes readable when it has; -1 where the kernel has none to give.
  int end_descriptor() const { return watch_.get(); }
  bool is_stopped() const;

  // The first call probes. Once the kernel has refused a copy, this stays false.
  bool allows_copies();
  void stop_copies() { access_ = Access::refused; }
  bool read(std::byte* local, uint64_t remote, size_t bytes);
  bool write(const std::byte* local, uint64_t remote, size_t bytes);

  MappedHeap heap;

 private:
  enum class Access : uint8_t { unknown, allowed, refused };

  template <typename SystemCall>
  bool copy(SystemCall call, std::byte* local, uint64_t remote, size_t bytes);

  const Card::Facts* facts_;
  Descriptor watch_;
  Access access_ = Access::unknown;
};

}  // namespace ferry
