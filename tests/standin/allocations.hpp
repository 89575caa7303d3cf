// The table of all memory that the driver knows, and who may touch what.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "addresses.hpp"
#include "contexts.hpp"
#include "storage.hpp"

namespace standin {

enum class Kind {
  pageable,
  pinned,
  registered,
  managed,
  device,  // from cuMemAlloc
  opened,  // from cuIpcOpenMemHandle
  pooled,  // from cuMemAllocAsync
  mapped,  // one call of cuMemMap
};

inline bool on_device(Kind kind) { return kind >= Kind::managed; }

struct Allocation {
  Kind kind = Kind::pageable;
  int device = 0;
  CUcontext context = nullptr;  // none for pooled and mapped memory
  CUdeviceptr base = 0;
  size_t bytes = 0;
  unsigned long long id = 0;
  bool foreign = false;  // opened or imported
  int handle_types = 0;  // that it can be exported as

  std::atomic<bool> usable = true;    // pooled memory is not until its stream gets there
  std::atomic<bool> freeing = false;  // a stream will free it
  std::array<std::atomic<CUmemAccess_flags>, device_count> access{};  // of mapped memory

  // In this order, so that the view goes first.
  std::shared_ptr<Addresses> addresses;  // for mapped memory, the whole reservation
  std::shared_ptr<Block> block;
  std::optional<View> view;
  std::shared_ptr<void> origin;  // what the file that made it needs to remember
};

using AllocationPointer = std::shared_ptr<Allocation>;

// Gives it addresses unless it has some, maps its block, and enters it in the table.
CUdeviceptr add_allocation(const AllocationPointer& allocation);
void remove_allocation(const Allocation& allocation);
// A pageable one if the driver does not know the address.
AllocationPointer allocation_at(CUdeviceptr address);
std::vector<AllocationPointer> all_allocations();
void take_allocations(const std::function<bool(const Allocation&)>& chosen);

struct Range {
  Kind kind = Kind::pageable;
  bool foreign = false;
};

// For work that is being queued: refuses a range that runs off its allocation or its access rights.
Range resolve(CUdeviceptr address, size_t bytes, CUmemAccess_flags needed);
// For work that is running: where this process finds the bytes. Faults unless they are allocated.
std::byte* reach(CUdeviceptr address, size_t bytes);
// The same for a kernel, which may touch less than a copy may.
std::byte* reach_from(CUcontext context, const std::byte* data, size_t bytes);

inline constexpr CUmemAccess_flags reading = CU_MEM_ACCESS_FLAGS_PROT_READ;
inline constexpr CUmemAccess_flags writing = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;

}  // namespace standin
