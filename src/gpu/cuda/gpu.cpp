#include "gpu/gpu.hpp"

#include <algorithm>
#include <utility>

#include "gpu/cuda/gpu_state.hpp"

namespace ferry {
namespace {

using cuda::driver;
using cuda::KernelArguments;
using cuda::Operand;

// For each of a reduction's three buffers.
constexpr size_t temporary_bytes = 2 * MiB;

size_t widening(ferry_dtype dtype) { return partial_bytes(dtype) / element_bytes(dtype); }

template <typename Buffer>
Operand operand(const Reduction& reduction, Buffer buffer) {
  return {const_cast<std::byte*>(buffer.data), buffer.form,
          static_cast<uint8_t>(buffer.form == Form::partial ? widening(reduction.dtype) : 1)};
}

Operand advanced(Operand operand, size_t offset) {
  if (operand.data != nullptr) operand.data += operand.width * offset;
  return operand;
}

void launch(Gpu::State& state, const KernelArguments& job) {
  state.packer.flush();
  state.launcher.launch(job);
}

void launch_through_temporaries(Gpu& gpu, KernelArguments job, Gpu::Foreign foreign) {
  std::optional<DeviceBuffer>& temporaries = gpu.state().temporaries;
  if (!temporaries) temporaries.emplace(gpu, 3 * temporary_bytes);
  const auto fetch = [&](Operand& source, std::byte* temporary) {
    if (source.data == nullptr) return;
    gpu.copy(temporary, source.data, source.width * job.bytes);
    source.data = temporary;
  };
  if (foreign.left) fetch(job.left, temporaries->data() + temporary_bytes);
  if (foreign.right) fetch(job.right, temporaries->data() + 2 * temporary_bytes);
  std::byte* const target = job.target.data;
  if (foreign.target) job.target.data = temporaries->data();
  launch(gpu.state(), job);
  if (foreign.target) gpu.copy(target, job.target.data, job.target.width * job.bytes);
}

void run(Gpu& gpu, KernelArguments job, size_t count, Gpu::Foreign foreign) {
  job.bytes = count * element_bytes(job.reduction.dtype);
  if (count == 0) return;
  if (!foreign.target && !foreign.left && !foreign.right) return launch(gpu.state(), job);

  const size_t step = temporary_bytes / widening(job.reduction.dtype);
  for (size_t offset = 0; offset < job.bytes; offset += step) {
    KernelArguments piece = job;
    piece.target = advanced(job.target, offset);
    piece.left = advanced(job.left, offset);
    piece.right = advanced(job.right, offset);
    piece.bytes = std::min<uint64_t>(step, job.bytes - offset);
    launch_through_temporaries(gpu, piece, foreign);
  }
}

}  // namespace

Gpu::Gpu(int device) : device_(device), state_(std::make_unique<State>(device, 0)) {}

Gpu::~Gpu() {
  state_->temporaries.reset();
  state_->sample.reset();
  drain_quietly(*this);
}

bool Gpu::follow_reset() {
  if (is_alive()) return false;
  // The old state is destroyed last, because its buffers ask this Gpu whether there has been a
  // reset.
  const std::unique_ptr<State> old =
      std::exchange(state_, std::make_unique<State>(device_, state_->queue.upcoming()));
  return true;
}

uint64_t Gpu::life() const { return state_->context().id; }

bool Gpu::is_alive() const { return state_->context().alive(); }

void Gpu::borrow(void* stream) { state_->queue.borrow(static_cast<CUstream>(stream)); }

void Gpu::stop_borrowing() { state_->queue.stop_borrowing(); }

void* Gpu::own_stream() const { return state_->queue.own_stream(); }

bool Gpu::load_kernels() { return state_->launcher.ready(); }

void Gpu::copy(std::byte* target, const std::byte* source, size_t bytes) {
  if (bytes > 0 && target != source) state_->flushed_queue().copy(target, source, bytes);
}

void Gpu::copy_within(std::byte* target, const std::byte* source, size_t bytes) {
  if (bytes == 0 || target == source) return;
  state_->packer.gather(target, source, bytes);
}

void Gpu::upload(std::span<std::byte> buffer, size_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  state_->packer.flush();
  state_->uploader.add(buffer, offset, bytes);
}

Ticket Gpu::download(std::byte* pinned, std::span<const std::byte> bytes) {
  state_->queue.copy(pinned, bytes.data(), bytes.size());
  return state_->queue.mark();
}

void Gpu::run_pack_jobs(std::span<const PackJob> jobs, Direction direction) {
  state_->packer.flush();
  state_->packer.run(jobs, direction);
}

void Gpu::reduce(const Reduction& reduction, Target target, Source left, Source right, size_t count,
                 Foreign foreign) {
  run(*this,
      {reduction, operand(reduction, target), operand(reduction, left), operand(reduction, right)},
      count, foreign);
}

void Gpu::convert(const Reduction& reduction, Target target, Source source, size_t count,
                  Foreign foreign) {
  reduce(reduction, target, source, {}, count, foreign);
}

void Gpu::fill_identity(const Reduction& reduction, std::byte* target, size_t count,
                        Foreign foreign) {
  KernelArguments job{reduction, {target, Form::result}, {}, {}};
  ferry::fill_identity(reduction, reinterpret_cast<std::byte*>(&job.fill),
                       sizeof job.fill / element_bytes(reduction.dtype));
  run(*this, job, count, foreign);
}

Ticket Gpu::mark() { return state_->flushed_queue().mark(); }

bool Gpu::reached(Ticket ticket) { return state_->queue.reached(ticket); }

void Gpu::drain() {
  state_->packer.flush();
  state_->uploader.flush();
  state_->queue.drain();
}

ChunkPool& Gpu::download_pool() {
  if (!state_->download_pool) {
    state_->download_block = cuda::make_pinned(state_->context(), ChunkPool::block_bytes);
    state_->download_pool.emplace(state_->download_block.get());
  }
  return *state_->download_pool;
}

ContextScope::ContextScope(Gpu& gpu) : pushed_(cuda::enter_context(gpu.state().context().handle)) {}

ContextScope::~ContextScope() {
  if (pushed_) cuda::leave_context();
}

DeviceBuffer::DeviceBuffer(Gpu& gpu, size_t bytes) : gpu_(gpu), life_(gpu.life()) {
  if (bytes == 0) return;
  const ContextScope scope(gpu);
  CUdeviceptr memory = 0;
  driver().allocate(&memory, bytes);
  data_ = reinterpret_cast<std::byte*>(memory);
}

// cuMemFree may wait for every stream of the device; the stream-ordered call does not.
DeviceBuffer::~DeviceBuffer() {
  if (data_ == nullptr || is_lost()) return;
  drain_quietly(gpu_);
  cuda::Queue& queue = gpu_.state().queue;
  cuda::release_in(queue.context(), [&] {
    if (driver().free_on_stream.unchecked(cuda::address(data_), queue.append()) != CUDA_SUCCESS) {
      driver().free.unchecked(cuda::address(data_));
    }
  });
}

}  // namespace ferry
