#include "gpu/borrowed_stream.hpp"

#include "base/error.hpp"
#include "gpu/cuda/gpu_state.hpp"

namespace ferry {
namespace {

using cuda::driver;

template <typename Word>
CUdeviceptr address_of(std::atomic<Word>& word) {
  return reinterpret_cast<uintptr_t>(&word);
}

CUstreamBatchMemOpParams writing(std::atomic<uint32_t>& word, uint32_t value) {
  CUstreamBatchMemOpParams operation{};
  operation.writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
  operation.writeValue.address = address_of(word);
  operation.writeValue.value = value;
  return operation;
}

CUstreamBatchMemOpParams waiting(CUdeviceptr word, uint64_t value, unsigned condition) {
  CUstreamBatchMemOpParams operation{};
  operation.waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64;
  operation.waitValue.address = word;
  operation.waitValue.value64 = value;
  operation.waitValue.flags = condition;
  return operation;
}

template <typename... Operations>
void queue_in_order(void* stream, Operations... given) {
  std::array operations{given...};
  driver().memory_operations(static_cast<CUstream>(stream), operations.size(), operations.data(),
                             0);
}

}  // namespace

int device_of_stream(void* stream) {
  const CaptureExemption exemption;
  CUcontext context = nullptr;
  if (driver().stream_context.unchecked(static_cast<CUstream>(stream), &context) != CUDA_SUCCESS) {
    fail(FERRY_ERR_INVALID, "cuda_stream is not a stream, or is a default stream while no GPU is ",
         "current: call ferry_use_gpu or cudaSetDevice first");
  }
  const cuda::Current current(context);
  CUdevice device = 0;
  driver().current_device(&device);
  if (!primary_context_runs(device) || cuda::PrimaryContext(device).get().handle != context)
    fail(FERRY_ERR_UNSUPPORTED, "cuda_stream is not of its GPU's primary context");
  return device;
}

struct StreamLink::State {
  cuda::Event event;
};

StreamLink::StreamLink(Gpu& gpu)
    : gpu_(gpu), state_(new State{cuda::make_event(gpu.state().context())}) {}

StreamLink::~StreamLink() = default;

void StreamLink::leave(void* stream) {
  const ContextScope scope(gpu_);
  driver().record_event(state_->event.get(), static_cast<CUstream>(stream));
}

void StreamLink::enter(void* stream) {
  const ContextScope scope(gpu_);
  driver().wait_for_event(static_cast<CUstream>(stream), state_->event.get(), 0);
}

BorrowedStream::BorrowedStream(int device) : device_(device), gpu_(device) {
  gpu_.state().launcher.await_kernels();
}

std::array<char, 16> BorrowedStream::uuid() const {
  CUuuid uuid{};
  driver().device_uuid(&uuid, device_);
  return std::to_array(uuid.bytes);
}

std::optional<Capture> BorrowedStream::turn_to(void* stream, bool pinned_buffers) {
  if (!gpu_.is_alive())
    fail(FERRY_ERR_SYSTEM, "GPU ", device_, " has been reset since the communicator was made");
  gpu_.borrow(stream);
  gpu_.state().packer.uses_copy_engine = !pinned_buffers;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  driver().capture_info(static_cast<CUstream>(stream), &status, &id, &graph, nullptr, nullptr);
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    cuda::fail_call(driver().capture_info.name, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return status == CU_STREAM_CAPTURE_STATUS_NONE ? std::nullopt : std::optional(Capture{id, graph});
}

void* BorrowedStream::flushed() { return gpu_.state().flushed_queue().append(); }

void BorrowedStream::tie(const Capture& capture, const std::shared_ptr<void>& owner) {
  using Owner = std::shared_ptr<void>;
  auto held = std::make_unique<Owner>(owner);
  CUuserObject object = nullptr;
  driver().create_user_object(
      &object, held.get(), [](void* given) { delete static_cast<Owner*>(given); }, 1,
      CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  [[maybe_unused]] const Owner* the_drivers = held.release();
  driver().retain_user_object(static_cast<CUgraph>(capture.graph), object, 1,
                              CU_GRAPH_USER_OBJECT_MOVE);
}

void BorrowedStream::call_host(StreamWords& words, uint32_t request) {
  constexpr uint64_t released_or_failed = uint64_t{1} << 32 | 1;
  queue_in_order(flushed(), writing(words.released, 0), writing(words.request, request),
                 waiting(address_of(words.released), released_or_failed, CU_STREAM_WAIT_VALUE_AND));
}

void BorrowedStream::await_at_least(std::atomic<uint64_t>& word, uint64_t value) {
  queue_in_order(flushed(), waiting(address_of(word), value, CU_STREAM_WAIT_VALUE_GEQ));
}

void BorrowedStream::note_replay(StreamWords& words) {
  queue_in_order(flushed(), writing(words.replaying, 1));
}

void BorrowedStream::guard(StreamWords& words, std::span<const std::span<std::byte>> outputs,
                           bool ends_call) {
  flushed();
  do {
    cuda::GuardArguments job{};
    job.failed = reinterpret_cast<uint32_t*>(&words.failed);
    for (; !outputs.empty() && job.output_count < job.most_outputs; outputs = outputs.subspan(1))
      job.outputs[job.output_count++] = {outputs[0].data(), outputs[0].size()};
    if (ends_call && outputs.empty()) {
      job.replaying = reinterpret_cast<uint32_t*>(&words.replaying);
      job.finished = reinterpret_cast<uint64_t*>(&words.finished);
    }
    gpu_.state().launcher.launch(job);
  } while (!outputs.empty());
}

}  // namespace ferry
