#include "buffer.hpp"

#include <ferry/alloc.h>

#include <algorithm>
#include <cstdlib>

#include "driver.hpp"
#include "process.hpp"

namespace ranks {
namespace {

constexpr size_t guard_size = 64;
constexpr uint8_t guard = 0xa5;

// Every third rank stays on the host, and so never loads the driver.
Memory choose(Memory memory) {
  if (memory != Memory::mixed) return memory;
  thread_local uint64_t buffers = 0;
  const int rank = launcher_rank();
  const uint64_t dice = mix(++buffers, static_cast<uint64_t>(rank));
  if (rank % 3 == 2 || dice % 2 == 0) return Memory::host;
  return dice / 2 % 2 ? Memory::device : device_memories[dice / 4 % device_memories.size()].memory;
}

void write_guarded(uint8_t* target, size_t start, const Bytes& contents) {
  std::fill_n(target, start, guard);
  std::fill_n(std::copy(contents.begin(), contents.end(), target + start), guard_size, guard);
}

std::string compare_guarded(const uint8_t* image, size_t start, const Bytes& expected) {
  const uint8_t* contents = image + start;
  const uint8_t* end = contents + expected.size();
  const auto is_guard = [](uint8_t byte) { return byte == guard; };
  if (!std::all_of(image, contents, is_guard)) return "bytes before the buffer were written";
  if (!std::all_of(end, end + guard_size, is_guard)) return "bytes past the buffer were written";
  if (std::equal(contents, end, expected.data())) return {};
  const auto [got, wanted] = std::mismatch(contents, end, expected.data());
  return "byte " + std::to_string(got - contents) + " of " + std::to_string(expected.size()) +
         " is " + std::to_string(*got) + (*got == unwritten ? " (unwritten)" : "") + ", not " +
         std::to_string(*wanted);
}

}  // namespace

std::shared_ptr<void> allocate(size_t bytes, Memory memory) {
  switch (memory) {
    case Memory::device: return driver::allocate_plain(bytes);
    case Memory::managed: return driver::allocate_managed(bytes);
    case Memory::pooled: return driver::allocate_pooled(bytes);
    case Memory::mapped: return driver::allocate_mapped(bytes);
    default: break;
  }
  void* host = nullptr;
  thread_local uint64_t buffers = 0;
  if (uses_ferry_alloc && mix(++buffers, static_cast<uint64_t>(launcher_rank())) % 4 != 0) {
    if (ferry_alloc(bytes, &host) != FERRY_OK) throw std::bad_alloc();
    return {host, [](void* buffer) { expect_ok(ferry_free(buffer)); }};
  }
  if (posix_memalign(&host, guard_size, bytes) != 0) throw std::bad_alloc();
  return {host, std::free};
}

Buffer::Buffer(const Bytes& contents, Memory memory, size_t shift)
    : start_(guard_size + shift),
      size_(contents.size()),
      memory_(size_ == 0 ? Memory::host : choose(memory)),
      storage_(allocate(start_ + size_ + guard_size, memory_)) {
  if (memory_ == Memory::host) {
    write_guarded(static_cast<uint8_t*>(storage_.get()), start_, contents);
    return;
  }
  Bytes image(start_ + size_ + guard_size);
  write_guarded(image.data(), start_, contents);
  driver::upload(storage_.get(), image.data(), image.size());
}

uint8_t* Buffer::data(size_t offset) const {
  return size_ == 0 ? nullptr : static_cast<uint8_t*>(storage_.get()) + start_ + offset;
}

Bytes Buffer::read() const {
  if (memory_ == Memory::host) return {data(), data(size_)};
  Bytes contents(size_);
  driver::download(contents.data(), data(), size_);
  return contents;
}

std::string Buffer::difference(const Bytes& expected) const {
  if (expected.size() != size_) return "the test expects a buffer of another size";
  if (memory_ == Memory::host) {
    return compare_guarded(static_cast<const uint8_t*>(storage_.get()), start_, expected);
  }
  Bytes image(start_ + size_ + guard_size);
  driver::download(image.data(), storage_.get(), image.size());
  const std::string text = compare_guarded(image.data(), start_, expected);
  return text.empty() ? text : text + ", on the device";
}

void Buffer::expect(const Bytes& expected, Where where) const {
  const std::string text = difference(expected);
  if (!text.empty()) report_failure(text, where);
}

}  // namespace ranks
