// Copies and fills, each returning as early as CUDA's rules on synchronisation allow.
#include <cstring>
#include <vector>

#include "allocations.hpp"
#include "streams.hpp"

namespace standin {
namespace {

std::atomic<uint64_t> copies_in_flight = 0;

struct InFlight : Immovable {
  InFlight() {
    const uint64_t now = ++copies_in_flight;
    auto& most = standin_counters.most_copies_in_flight;
    for (uint64_t seen = most; seen < now && !most.compare_exchange_weak(seen, now);) {
    }
  }
  ~InFlight() { --copies_in_flight; }
};

// Returns what the copy holds until it has run.
std::shared_ptr<InFlight> count_copy(const Range& to, const Range& from) {
  ++standin_counters.copies;
  if (to.foreign || from.foreign) ++standin_counters.ipc_copies;
  if (on_device(to.kind) != on_device(from.kind)) ++standin_counters.host_copies;
  return std::make_shared<InFlight>();
}

// Looks again when the copy runs, to catch memory that was freed too soon.
std::byte* reach_again(CUdeviceptr address, const Range& range, size_t bytes) {
  if (on_device(range.kind) || range.kind == Kind::pinned) return reach(address, bytes);
  return reinterpret_cast<std::byte*>(address);
}

CUresult copy(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream, bool waits) {
  return entry([&] {
    current_context();
    if (bytes == 0) return;
    const Range to = resolve(target, bytes, writing);
    const Range from = resolve(source, bytes, reading);
    const bool captured = is_capturing(stream);
    Work work{.while_queued = count_copy(to, from)};
    if (from.kind == Kind::pageable && is_device_address(target) && !captured) {
      if (waits) synchronize(stream);
      const std::byte* const data = reach_again(source, from, bytes);
      work.run = [=, staged = std::vector(data, data + bytes)] {
        memcpy(reach(target, bytes), staged.data(), bytes);
      };
      return submit(stream, std::move(work));
    }
    work.run = [=] {
      memmove(reach_again(target, to, bytes), reach_again(source, from, bytes), bytes);
    };
    submit(stream, std::move(work));
    const bool pageable = to.kind == Kind::pageable || from.kind == Kind::pageable;
    const bool within_device = on_device(to.kind) && on_device(from.kind);
    const bool within_host = !on_device(to.kind) && !on_device(from.kind);
    if (!captured && (pageable || within_host || (waits && !within_device))) synchronize(stream);
  });
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuMemcpy(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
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
    require(resolve(target, bytes, writing).kind != Kind::pageable);
    submit(stream, {.run = [=] { memset(reach(target, bytes), value, bytes); }});
  });
}

CUresult cuMemsetD8(CUdeviceptr target, unsigned char value, size_t bytes) {
  return cuMemsetD8Async(target, value, bytes, nullptr);
}
