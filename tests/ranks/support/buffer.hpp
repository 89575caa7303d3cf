// A buffer in host or GPU memory, between guard bytes.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "check.hpp"
#include "data.hpp"

namespace ranks {

// `device` is a plain allocation. `mixed` varies by rank and by buffer, among all the others.
enum class Memory { host, device, managed, pooled, mapped, mixed };

struct NamedMemory {
  const char* name;
  Memory memory;
};
inline constexpr std::array<NamedMemory, 4> device_memories = {{{"device", Memory::device},
                                                                {"managed", Memory::managed},
                                                                {"pooled", Memory::pooled},
                                                                {"mapped", Memory::mapped}}};

// Aligned to 64 bytes. Not for Memory::mixed.
std::shared_ptr<void> allocate(size_t bytes, Memory memory);

// For buffers that do not say.
inline Memory default_memory = Memory::host;

// Whether most host buffers come from ferry_alloc. Which ones varies by rank and by buffer.
inline bool uses_ferry_alloc = false;

// What an output holds until something writes it.
inline constexpr uint8_t unwritten = 0xee;
inline Bytes blank(size_t bytes) {
  Bytes data(bytes, unwritten);
  return data;
}

class Buffer {
 public:
  // shift moves the start off its 64-byte boundary.
  explicit Buffer(const Bytes& contents, Memory memory = default_memory, size_t shift = 0);

  // NULL if the buffer is empty.
  uint8_t* data(size_t offset = 0) const;
  size_t size() const { return size_; }

  Bytes read() const;
  // In words; empty if the contents are as expected and the guards intact.
  std::string difference(const Bytes& expected) const;
  void expect(const Bytes& expected, Where where = {}) const;

 private:
  size_t start_;
  size_t size_;
  Memory memory_;
  std::shared_ptr<void> storage_;
};

}  // namespace ranks
