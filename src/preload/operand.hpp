// A call's buffer argument as the bytes that Ferry moves: the program's own where they lie in one
// run, or else a packed copy.
#pragma once

#include <climits>

#include "preload/errors.hpp"
#include "preload/mirror.hpp"

namespace ferry::preload {

// Says which argument of the call a buffer is.
struct Role {
  const char* buffer;
  const char* count;
  const char* counts;
  const char* displacements;
  const char* type;
  PackBuffer Mirror::*pack_buffer;
};

inline constexpr Role sent{"sendbuf", "sendcount", "sendcounts",
                           "sdispls", "sendtype",  &Mirror::input};
inline constexpr Role received{"recvbuf", "recvcount", "recvcounts",
                               "rdispls", "recvtype",  &Mirror::output};

[[gnu::always_inline]] inline size_t checked_count(MPI_Count count, const char* name) {
  if (count < 0) [[unlikely]]
    refuse(MPI_ERR_COUNT, name, "is negative");
  return static_cast<size_t>(count);
}

[[gnu::always_inline]] inline size_t checked_bytes(size_t count, size_t bytes_each,
                                                   const char* name) {
  ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes)) [[unlikely]]
    refuse(MPI_ERR_COUNT, name, "is too large for any buffer");
  return static_cast<size_t>(bytes);
}

[[gnu::always_inline]] inline bool is_address(const void* buffer) {
  return buffer != nullptr && buffer != MPI_IN_PLACE;
}

// For a buffer that holds data. MPI_BOTTOM is null too, but goes with a type of addresses.
inline void check_buffer(const void* buffer, const Datatype& type, const char* name) {
  if (buffer == MPI_IN_PLACE) [[unlikely]]
    refuse(MPI_ERR_BUFFER, name, "cannot be MPI_IN_PLACE here");
  if (buffer == nullptr && type.start == 0) [[unlikely]]
    refuse(MPI_ERR_BUFFER, name, "is NULL");
}

// What both kinds of operand share. It is small, so that it stays in registers.
class Operand {
 public:
  Operand() = default;
  [[gnu::always_inline]] ~Operand() {
    if (pack_buffer_ != nullptr) [[unlikely]]
      pack_buffer_->end();
  }
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  std::byte* data() const { return data_; }

 protected:
  std::byte* data_ = nullptr;
  PackBuffer* pack_buffer_ = nullptr;
};

// Blocks of one size, end to end.
class Blocks : public Operand {
 public:
  [[gnu::always_inline]] Blocks(Mirror& mirror, const Role& role, const void* buffer,
                                MPI_Count count, MPI_Datatype handle, size_t blocks = 1)
      : blocks_(blocks) {
    const Datatype* type = datatypes.find(handle);
    if (type != nullptr && type->plain && count >= 0 && count <= INT_MAX && is_address(buffer))
        [[likely]] {
      data_ = shifted(buffer, 0);
      bytes_ = static_cast<size_t>(count) * type->size();
    } else {
      const Arranged arranged = arrange(mirror, role, buffer, count, handle, blocks);
      data_ = arranged.data;
      pack_buffer_ = arranged.pack_buffer;
      bytes_ = arranged.bytes;
    }
  }

  std::byte* block(size_t index) const { return data_ + index * bytes_; }
  size_t bytes(size_t /*index*/ = 0) const { return bytes_; }

  void pack() const { copy(Direction::pack, 0, blocks_); }
  void pack(size_t index) const { copy(Direction::pack, index, 1); }
  void unpack() const { copy(Direction::unpack, 0, blocks_); }

 private:
  struct Arranged {
    std::byte* data = nullptr;
    size_t bytes = 0;
    PackBuffer* pack_buffer = nullptr;
  };

  [[gnu::noinline]] static Arranged arrange(Mirror& mirror, const Role& role, const void* buffer,
                                            MPI_Count count, MPI_Datatype handle, size_t blocks);

  [[gnu::always_inline]] void copy(Direction direction, size_t first, size_t blocks) const {
    if (pack_buffer_ != nullptr) [[unlikely]]
      pack_buffer_->copy(direction, first * bytes_, blocks * bytes_);
  }

  size_t blocks_;
  size_t bytes_ = 0;
};

// Copies a list of counts, one for each rank, and returns their sum.
template <typename Count>
size_t read_counts(const Mirror& mirror, const Count* given, const char* name,
                   std::vector<size_t>& counts) {
  if (given == nullptr) refuse(MPI_ERR_ARG, name, "is NULL");
  counts.resize(mirror.size);
  ptrdiff_t total = 0;
  for (size_t rank = 0; rank < mirror.size; ++rank) {
    if (given[rank] < 0) refuse(MPI_ERR_COUNT, name, "holds a negative count");
    if (__builtin_add_overflow(total, given[rank], &total)) {
      refuse(MPI_ERR_COUNT, name, "is too large for any buffer");
    }
    counts[rank] = static_cast<size_t>(given[rank]);
  }
  return static_cast<size_t>(total);
}

// A block for each rank, with its own size and place.
class ListedBlocks : public Operand {
 public:
  template <typename Count, typename Displacement>
  ListedBlocks(Mirror& mirror, const Role& role, const void* buffer, const Count* counts,
               const Displacement* displacements, MPI_Datatype type)
      : lists_(mirror.*role.pack_buffer) {
    const size_t elements = read_counts(mirror, counts, role.counts, lists_.counts);
    if (displacements == nullptr) refuse(MPI_ERR_ARG, role.displacements, "is NULL");
    lists_.places.assign(displacements, displacements + mirror.size);
    lists_.offsets.resize(mirror.size);
    if (elements > 0) arrange(mirror, role, buffer, elements, type);
  }

  const size_t* counts() const { return lists_.counts.data(); }
  const size_t* offsets() const { return lists_.offsets.data(); }
  std::byte* block(size_t rank) const {
    return bytes(rank) > 0 ? data_ + lists_.offsets[rank] : nullptr;
  }
  size_t bytes(size_t rank) const { return lists_.counts[rank]; }

  void pack() const { copy(Direction::pack, 0, lists_.counts.size()); }
  void pack(size_t rank) const { copy(Direction::pack, rank, rank + 1); }
  void unpack() const { copy(Direction::unpack, 0, lists_.counts.size()); }

 private:
  // Turns the lists from elements into bytes.
  void arrange(Mirror& mirror, const Role& role, const void* buffer, size_t elements,
               MPI_Datatype handle);
  void copy(Direction direction, size_t first, size_t end) const {
    for (size_t rank = first; pack_buffer_ != nullptr && rank < end; ++rank) {
      pack_buffer_->copy_listed(direction, rank);
    }
  }

  PackBuffer& lists_;
};

}  // namespace ferry::preload
