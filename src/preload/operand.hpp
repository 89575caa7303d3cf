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

// The addresses from `begin` up to `end`.
struct Span {
  uintptr_t begin = 0, end = 0;

  static Span of(const void* data, size_t bytes) {
    return {reinterpret_cast<uintptr_t>(data), reinterpret_cast<uintptr_t>(data) + bytes};
  }
  bool overlaps(Span other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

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

  size_t total() const { return blocks_ * bytes_; }
  Span span() const { return Span::of(data_, total()); }
  bool overlaps(Span other) const { return span().overlaps(other); }

  // From now on it is a packed copy, whatever its type.
  void set_apart(Mirror& mirror, const Role& role) {
    if (pack_buffer_ != nullptr) return;
    pack_buffer_ = &(mirror.*role.pack_buffer);
    data_ = pack_buffer_->begin(type_of_bytes(), data_, total());
  }
  void pack() const { pack_blocks(0, blocks_); }
  void pack(size_t index) const { pack_blocks(index, 1); }
  [[gnu::always_inline]] void unpack() const {
    if (pack_buffer_ != nullptr) [[unlikely]]
      pack_buffer_->unpack(blocks_, bytes_);
  }

 private:
  struct Arranged {
    std::byte* data = nullptr;
    size_t bytes = 0;
    PackBuffer* pack_buffer = nullptr;
  };

  [[gnu::noinline]] static Arranged arrange(Mirror& mirror, const Role& role, const void* buffer,
                                            MPI_Count count, MPI_Datatype handle, size_t blocks);

  [[gnu::always_inline]] void pack_blocks(size_t first, size_t blocks) const {
    if (pack_buffer_ != nullptr) [[unlikely]]
      pack_buffer_->pack(first * bytes_, blocks * bytes_);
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
    lists_.counts.resize(mirror.size);
    lists_.offsets.resize(mirror.size);
    const Datatype* known = datatypes.find(type);
    if (known != nullptr && known->plain && is_address(buffer) && counts != nullptr &&
        displacements != nullptr && read_plain(*known, buffer, counts, displacements)) [[likely]] {
      return;
    }
    const size_t elements = read_counts(mirror, counts, role.counts, lists_.counts);
    if (displacements == nullptr) refuse(MPI_ERR_ARG, role.displacements, "is NULL");
    lists_.places.assign(displacements, displacements + mirror.size);
    if (elements > 0) arrange(mirror, role, buffer, elements, type);
  }

  const size_t* counts() const { return lists_.counts.data(); }
  const size_t* offsets() const { return lists_.offsets.data(); }
  std::byte* block(size_t rank) const {
    return bytes(rank) > 0 ? data_ + lists_.offsets[rank] : nullptr;
  }
  size_t bytes(size_t rank) const { return lists_.counts[rank]; }

  size_t total() const { return total_; }
  // Of all the blocks and what lies between them.
  Span span() const { return span_; }
  bool overlaps(Span other) const { return span_.overlaps(other) && has_block_in(other); }

  void shorten(size_t rank, size_t bytes) { lists_.counts[rank] = bytes; }
  void set_apart();
  void pack() const {
    for (size_t rank = 0; pack_buffer_ != nullptr && rank < lists_.counts.size(); ++rank)
      pack(rank);
  }
  void pack(size_t rank) const {
    if (pack_buffer_ != nullptr) pack_buffer_->pack_listed(rank);
  }
  void unpack() const {
    if (pack_buffer_ != nullptr) pack_buffer_->unpack_listed();
  }

 private:
  // The usual case, in one pass. Gives false unless every entry is from 0 to INT_MAX.
  template <typename Count, typename Displacement>
  [[gnu::always_inline]] bool read_plain(const Datatype& type, const void* buffer,
                                         const Count* counts, const Displacement* displacements) {
    const size_t width = type.size();
    size_t all_bits = 0;
    size_t total = 0;
    size_t first = SIZE_MAX;
    size_t end = 0;
    for (size_t rank = 0; rank < lists_.counts.size(); ++rank) {
      const auto count = static_cast<size_t>(counts[rank]);
      const size_t place = count > 0 ? static_cast<size_t>(displacements[rank]) : 0;
      all_bits |= count | place;
      total += lists_.counts[rank] = count * width;
      lists_.offsets[rank] = place * width;
      if (count > 0) first = std::min(first, place);
      end = std::max(end, place + count);
    }
    if (all_bits > INT_MAX || total == 0) return false;
    data_ = shifted(buffer, 0);
    total_ = total;
    span_ = Span::of(data_ + first * width, (end - first) * width);
    return true;
  }
  // Turns the lists from elements into bytes.
  void arrange(Mirror& mirror, const Role& role, const void* buffer, size_t elements,
               MPI_Datatype handle);
  void use_packed_copy(const Datatype& type, const void* buffer);
  bool has_block_in(Span other) const;

  size_t total_ = 0;
  Span span_;
  PackBuffer& lists_;
};

}  // namespace ferry::preload
