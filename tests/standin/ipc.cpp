// Legacy inter-process handles, which are for whole allocations from cuMemAlloc.
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>

#include "allocations.hpp"
#include "capture.hpp"

namespace standin {
namespace {

struct IpcHandle {
  FileName file;
  off_t start;
  CUdeviceptr base;  // in the exporting process
};

static_assert(sizeof(IpcHandle) <= sizeof(CUipcMemHandle));

struct Opening {
  IpcHandle handle;
  int references = 1;
};

struct Openings {
  std::mutex mutex;
  std::map<ino_t, std::weak_ptr<File>> files;  // one descriptor for each exporting process
};

Opening& opening_of(const Allocation& opened) {
  return *static_cast<Opening*>(opened.origin.get());
}

std::shared_ptr<File> exporters_file(const FileName& name) {
  std::weak_ptr<File>& known = immortal<Openings>().files[name.inode];
  std::shared_ptr<File> file = known.lock();
  if (!file) known = file = File::open(name);
  return file;
}

// The mapping that this context has of the handle, if any. Refuses if another is in the way.
AllocationPointer earlier_opening(const IpcHandle& handle, const Allocation& wanted) {
  for (const AllocationPointer& other : all_allocations()) {
    if (other->kind != Kind::opened || other->context->device != wanted.context->device) continue;
    const IpcHandle& theirs = opening_of(*other).handle;
    if (theirs.file.inode != handle.file.inode || other->device != wanted.device) continue;
    // Of each device, one context may open the handles of another process's device.
    require(other->context == wanted.context, CUDA_ERROR_INVALID_CONTEXT);
    if (theirs.start == handle.start) return other;
    // The exporter freed that one and used its addresses again.
    require(theirs.base + other->bytes <= handle.base || handle.base + wanted.bytes <= theirs.base,
            CUDA_ERROR_ALREADY_MAPPED);
  }
  return nullptr;
}

CUdeviceptr open_handle(const IpcHandle& handle, bool enables_peer_access) {
  const auto opened = std::make_shared<Allocation>();
  opened->kind = Kind::opened;
  opened->context = current_context();
  opened->foreign = true;
  require(!switched_on("STANDIN_NO_IPC"), CUDA_ERROR_NOT_SUPPORTED);
  require(handle.file.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);

  const std::lock_guard held(immortal<Openings>().mutex);
  opened->block = Block::open(exporters_file(handle.file), handle.start);
  opened->bytes = opened->block->bytes();
  opened->device = opened->block->label().device;
  require(can_reach(opened->context->device, opened->device), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  require(enables_peer_access || opened->context->device == opened->device,
          CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  if (const AllocationPointer earlier = earlier_opening(handle, *opened)) {
    ++opening_of(*earlier).references;
    return earlier->base;
  }
  opened->origin = std::make_shared<Opening>(Opening{handle});
  return add_allocation(opened);
}

}  // namespace
}  // namespace standin

using namespace standin;

// An address inside an allocation gives the handle of all of it, which UCX relies on.
CUresult cuIpcGetMemHandle(CUipcMemHandle* exported, CUdeviceptr address) {
  return entry([&] {
    current_context();
    const AllocationPointer found = allocation_at(address);
    require(found->kind == Kind::device);
    found->block->publish(found->device, 0);
    const IpcHandle handle{found->block->file(), found->block->start(), found->base};
    *exported = {};
    memcpy(exported, &handle, sizeof handle);
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* memory, CUipcMemHandle exported, unsigned flags) {
  ++standin_counters.allocations;
  return entry([&] {
    refuse_if_unsafe();
    require(flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    IpcHandle handle{};
    memcpy(&handle, &exported, sizeof handle);
    *memory = open_handle(handle, flags != 0);
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr memory) {
  return entry([&] {
    refuse_if_unsafe();
    current_context();
    const std::lock_guard held(immortal<Openings>().mutex);
    const AllocationPointer found = allocation_at(memory);
    require(found->kind == Kind::opened && found->base == memory);
    if (--opening_of(*found).references == 0) remove_allocation(*found);
  });
}
