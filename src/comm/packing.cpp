// ferry_pack and ferry_unpack: local copies that follow a communicator's stream.
#include "comm/communicator.hpp"
#include "comm/requests.hpp"

namespace ferry {
namespace {

// Scratch for a scope.
class Loan {
 public:
  Loan(Workshop& workshop, int device, size_t bytes)
      : block_(workshop.scratch.take(device, bytes)) {}
  ~Loan() { ScratchPool::give_back(block_); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  std::byte* data() const { return block_.data; }

 private:
  ScratchPool::Block& block_;
};

void copy_between(Gpu* gpu, std::byte* strided, std::byte* packed, size_t bytes, Direction way) {
  std::byte* target = way == Direction::pack ? packed : strided;
  const std::byte* source = way == Direction::pack ? strided : packed;
  if (gpu == nullptr) return copy_bytes(target, source, bytes);
  gpu->copy(target, source, bytes);
  gpu->drain();
}

// Both sides are in the memory of `gpu`, or of the host.
void pack_in_one_memory(Gpu* gpu, const PackJob& job, Direction direction) {
  if (gpu == nullptr) return run_pack_jobs({&job, 1}, direction);
  gpu->run_pack_jobs({&job, 1}, direction);
  gpu->drain();
}

}  // namespace

void Communicator::await_stream(const Location& one, const Location& other) {
  // Only a request's gates are kept for reuse.
  const Draft draft(engine_, channel_, Request::Kind::transfers);
  Gates& gates = (*draft).gates;
  gates.cover(engine_.workshop().gpus, stream, one);
  gates.cover(engine_.workshop().gpus, stream, other);
  wait_until(
      engine_, channel_, [&] { return context().failure || gates.are_open(); },
      [&] {
        return Stall{ferry::join("packing on \"", context().name, "\""), {}};
      });
  check_usable();
}

void Communicator::pack(const PackJob& job, Direction direction) {
  if (job.bytes == 0) return;
  Location strided;
  Location packed;
  if (sees_cuda()) {
    strided = locate(job.first);
    packed = locate(job.packed);
    await_stream(strided, packed);
  }
  Workshop& workshop = engine_.workshop();
  const auto gpu_of = [&](Location where) {
    return where.on_device() ? &workshop.gpus[where.device] : nullptr;
  };
  Gpu* copier = gpu_of(strided.on_device() ? strided : packed);
  if (job.view->contiguous()) {
    return copy_between(copier, job.first, job.packed, job.bytes, direction);
  }
  if (strided.device == packed.device) return pack_in_one_memory(copier, job, direction);

  const Loan near(workshop, strided.device, job.bytes);
  if (direction == Direction::unpack) {
    copy_between(copier, near.data(), job.packed, job.bytes, direction);
  }
  pack_in_one_memory(gpu_of(strided), {job.view, job.first, near.data(), job.bytes}, direction);
  if (direction == Direction::pack) {
    copy_between(copier, near.data(), job.packed, job.bytes, direction);
  }
}

}  // namespace ferry
