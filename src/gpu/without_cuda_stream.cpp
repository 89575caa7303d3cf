// Takes the place of cuda/'s work on borrowed streams in a build without the Toolkit.
#include <cstdlib>

#include "base/error.hpp"
#include "gpu/borrowed_stream.hpp"

namespace ferry {

int device_of_stream(void*) {
  fail(FERRY_ERR_UNSUPPORTED,
       "this Ferry was built without CUDA, so it cannot queue calls on a stream; "
       "configure it with --with-cuda");
}

// The rest need a Gpu, and none can be opened.
struct StreamLink::State {};

StreamMemory::StreamMemory(Gpu&) {}
StreamMemory::~StreamMemory() = default;
std::byte* StreamMemory::grown(Gpu&, Block&, bool, size_t) { std::abort(); }

StreamLink::StreamLink(Gpu& gpu) : gpu_(gpu) {}
StreamLink::~StreamLink() { (void)gpu_; }
void StreamLink::leave(void*) {}
void StreamLink::enter(void*) {}

BorrowedStream::BorrowedStream(int device) : device_(device), gpu_(device_) {}
std::array<char, 16> BorrowedStream::uuid() const { return {}; }
std::optional<Capture> BorrowedStream::turn_to(void*, bool) { return {}; }
void* BorrowedStream::flushed() { return nullptr; }
void BorrowedStream::tie(const Capture&, const std::shared_ptr<void>&) {}
void BorrowedStream::call_host(StreamWords&, uint32_t) {}
void BorrowedStream::await_at_least(std::atomic<uint64_t>&, uint64_t) {}
void BorrowedStream::note_replay(StreamWords&) {}
void BorrowedStream::guard(StreamWords&, std::span<const std::span<std::byte>>, bool) {}

}  // namespace ferry
