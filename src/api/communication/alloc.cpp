#include <ferry/alloc.h>

#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "transport/shm/heap.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

void refuse_if_in_use(Bytes memory) {
  if (memory.empty()) return;  // as any buffer is in a fork, whose lock may be held for good
  const std::lock_guard hold(library.lock);
  if (library.runtime != nullptr && library.runtime->engine().uses(memory)) {
    fail(FERRY_ERR_INVALID, "buffer is in use by a call that has not finished: wait for it first");
  }
}

}  // namespace

ferry_status ferry_alloc(size_t bytes, void** buffer) {
  if (buffer != nullptr) *buffer = nullptr;
  if (const ferry_status status = with_runtime(__func__, [](Runtime&) {})) return status;
  // Taking many pages is slow, and other ranks must get their answers meanwhile.
  return without_lock(__func__, [&] {
    void*& given = required(buffer, "buffer");
    if (checked_bytes(bytes, 1, "bytes") > 0) given = Heap::of_this_process().allocate(bytes);
  });
}

ferry_status ferry_free(void* buffer) {
  if (buffer == nullptr) return FERRY_OK;
  return without_lock(__func__, [&] {
    Heap& heap = Heap::of_this_process();
    refuse_if_in_use({static_cast<std::byte*>(buffer), heap.length_of(buffer)});
    if (!heap.release(buffer)) {
      fail(FERRY_ERR_INVALID, "buffer did not come from ferry_alloc, or has already been freed");
    }
  });
}
