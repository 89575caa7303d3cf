// Takes the place of cuda/ in a build without the Toolkit, where no Gpu can be opened.
#include "base/error.hpp"
#include "gpu/gpu.hpp"
#include "gpu/sharing.hpp"

namespace ferry {
namespace {

[[noreturn]] void refuse() {
  fail(FERRY_ERR_UNSUPPORTED,
       "this Ferry was built without CUDA, so it cannot use GPU buffers; "
       "configure it with --with-cuda");
}

}  // namespace

struct Gpu::State {};

Gpu::Gpu(int device) : device_(device) { refuse(); }
Gpu::~Gpu() = default;
bool Gpu::follow_reset() { refuse(); }
uint64_t Gpu::life() const { refuse(); }
bool Gpu::is_alive() const { refuse(); }
void Gpu::borrow(void*) { refuse(); }
void Gpu::stop_borrowing() { refuse(); }
void* Gpu::own_stream() const { refuse(); }
bool Gpu::load_kernels() { refuse(); }
void Gpu::copy(std::byte*, const std::byte*, size_t) { refuse(); }
void Gpu::copy_within(std::byte*, const std::byte*, size_t) { refuse(); }
void Gpu::upload(std::span<std::byte>, size_t, std::span<const std::byte>) { refuse(); }
Ticket Gpu::download(std::byte*, std::span<const std::byte>) { refuse(); }
void Gpu::reduce(const Reduction&, Target, Source, Source, size_t, Foreign) { refuse(); }
void Gpu::convert(const Reduction&, Target, Source, size_t, Foreign) { refuse(); }
void Gpu::fill_identity(const Reduction&, std::byte*, size_t, Foreign) { refuse(); }
void Gpu::run_pack_jobs(std::span<const PackJob>, Direction) { refuse(); }
Ticket Gpu::mark() { refuse(); }
bool Gpu::reached(Ticket) { refuse(); }
void Gpu::drain() { refuse(); }
ChunkPool& Gpu::download_pool() { refuse(); }

bool primary_context_runs(int) { refuse(); }
void require_primary_context(void*, int) {}

bool is_plain_allocation(const std::byte*) { refuse(); }
std::span<std::byte> sample_of(Gpu&) { refuse(); }
std::optional<IpcHandle> export_sample(Gpu&) { refuse(); }
bool can_open(Gpu&, const IpcHandle&) { refuse(); }

CaptureExemption::CaptureExemption() noexcept = default;
CaptureExemption::~CaptureExemption() { (void)earlier_mode_; }

ContextScope::ContextScope(Gpu&) : pushed_(false) { refuse(); }
ContextScope::~ContextScope() { (void)pushed_; }

DeviceBuffer::DeviceBuffer(Gpu& gpu, size_t) : gpu_(gpu), life_(0) { refuse(); }
DeviceBuffer::~DeviceBuffer() { (void)gpu_; }

}  // namespace ferry
