// Copies and fills, each returning as early as CUDA's rules on synchronisation allow.
#include <cstring>
#include <vector>

#include "standin.hpp"

namespace standin {
namespace {

bool on_device(const Range& range) {
  return range.kind == Kind::device || range.kind == Kind::managed;
}

// Looks again when the copy runs, to catch memory that was freed too soon.
std::byte* reach_again(CUdeviceptr address, const Range& range, size_t bytes) {
  return on_device(range) || range.kind == Kind::pinned ? reach(address, bytes) : range.writable;
}

CUresult copy(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream, bool waits) {
  return entry([&] {
    current_context();
    if (bytes == 0) return;
    const Range to = resolve(target, bytes);
    const Range from = resolve(source, bytes);
    if (from.kind == Kind::pageable && to.kind == Kind::device) {
      if (waits) synchronize(stream);
      submit(stream, [=, staged = std::vector(from.writable, from.writable + bytes)] {
        memcpy(reach(target, bytes), staged.data(), bytes);
      });
      return;
    }
    submit(stream, [=] {
      memmove(reach_again(target, to, bytes), reach_again(source, from, bytes), bytes);
    });
    const bool pageable = to.kind == Kind::pageable || from.kind == Kind::pageable;
    const bool within_device = on_device(to) && on_device(from);
    const bool within_host = !on_device(to) && !on_device(from);
    if (pageable || within_host || (waits && !within_device)) synchronize(stream);
  });
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuMemcpy(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  count(standin_counters.copies);
  return copy(target, source, bytes, nullptr, true);
}

CUresult cuMemcpyDtoD(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  return cuMemcpy(target, source, bytes);
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void* source, size_t bytes) {
  return cuMemcpy(target, address_of(source), bytes);
}

CUresult cuMemcpyDtoH(void* target, CUdeviceptr source, size_t bytes) {
  return cuMemcpy(address_of(target), source, bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  count(standin_counters.copies);
  return copy(target, source, bytes, stream, false);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(target, source, bytes, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(target, address_of(source), bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(address_of(target), source, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream stream) {
  return entry([&] {
    current_context();
    if (bytes == 0) return;
    require(resolve(target, bytes).kind != Kind::pageable);
    submit(stream, [=] { memset(reach(target, bytes), value, bytes); });
  });
}

CUresult cuMemsetD8(CUdeviceptr target, unsigned char value, size_t bytes) {
  return cuMemsetD8Async(target, value, bytes, nullptr);
}
