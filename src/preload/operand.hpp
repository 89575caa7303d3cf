// A call's buffer argument as the bytes that Ferry moves: the program's own where they lie in one
// run, or else a packed copy.
#pragma once

#include "preload/errors.hpp"
#include "preload/mirror.hpp"

namespace ferry::preload {

// Which argument it is.
struct Role {
  const char* buffer;
  const char* count;
  const char* counts;
  const char* displacements;
  const char* type;
  Staging Mirror::*staging;
};

inline constexpr Role sent{"sendbuf", "sendcount", "sendcounts",
                           "sdispls", "sendtype",  &Mirror::input};
inline constexpr Role received{"recvbuf", "recvcount", "recvcounts",
                               "rdispls", "recvtype",  &Mirror::output};

inline size_t checked_count(MPI_Count count, const char* name) {
  if (count < 0) [[unlikely]]
    refuse(MPI_ERR_COUNT, name, "is negative");
  return static_cast<size_t>(count);
}

inline size_t checked_bytes(size_t count, size_t bytes_each, const char* name) {
  ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes)) [[unlikely]]
    refuse(MPI_ERR_COUNT, name, "is too large for any buffer");
  return static_cast<size_t>(bytes);
}

// For a buffer that holds data. MPI_BOTTOM is null too, but goes with a type of addresses.
inline void check_buffer(const void* buffer, const Datatype& type, const char* name) {
  if (buffer == MPI_IN_PLACE) [[unlikely]]
    refuse(MPI_ERR_BUFFER, name, "cannot be MPI_IN_PLACE here");
  if (buffer == nullptr && type.start == 0) [[unlikely]]
    refuse(MPI_ERR_BUFFER, name, "is NULL");
}

// What both kinds of operand share.
class Operand {
 public:
  Operand() = default;
  ~Operand() {
    if (scratch_ != nullptr) [[unlikely]]
      scratch_->trim();
  }
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  std::byte* data() const { return data_; }

 protected:
  void use_directly(const void* buffer) { data_ = shifted(buffer, type_->start); }
  void stage(Mirror& mirror, const Role& role, const void* buffer, size_t bytes) {
    packer_ = &mirror.packer;
    buffer_ = buffer;
    scratch_ = &(mirror.*role.staging).scratch;
    data_ = scratch_->at_least(bytes);
  }
  bool is_staged() const { return scratch_ != nullptr; }
  void copy_staged(Direction direction, ptrdiff_t place, size_t offset, size_t bytes) const {
    packer_->copy(direction, *type_, shifted(buffer_, place), bytes / type_->size(),
                  data_ + offset);
  }

  const Datatype* type_ = nullptr;
  std::byte* data_ = nullptr;

 private:
  Scratch* scratch_ = nullptr;
  Packer* packer_ = nullptr;
  const void* buffer_ = nullptr;
};

// Blocks of one size, end to end.
class Blocks : public Operand {
 public:
  [[gnu::always_inline]] Blocks(Mirror& mirror, const Role& role, const void* buffer,
                                MPI_Count count, MPI_Datatype type, size_t blocks = 1)
      : count_(checked_count(count, role.count)), blocks_(blocks) {
    if (count_ == 0) return;
    type_ = &datatype_of(type, role.type);
    bytes_ = checked_bytes(count_, type_->size(), role.count);
    if (bytes_ == 0) return;
    check_buffer(buffer, *type_, role.buffer);
    const size_t total = checked_bytes(bytes_, blocks, role.count);
    if (type_->dense || (count_ * blocks == 1 && type_->shape.is_one_run())) [[likely]] {
      use_directly(buffer);
    } else {
      stage(mirror, role, buffer, total);
    }
  }

  std::byte* block(size_t index) const { return data_ + index * bytes_; }
  size_t bytes(size_t /*index*/ = 0) const { return bytes_; }

  void pack() const { copy(Direction::pack, 0, blocks_); }
  void pack(size_t index) const { copy(Direction::pack, index, 1); }
  void unpack() const { copy(Direction::unpack, 0, blocks_); }

 private:
  void copy(Direction direction, size_t first, size_t blocks) const {
    if (!is_staged()) [[likely]]
      return;
    copy_staged(direction, static_cast<ptrdiff_t>(first * count_) * type_->extent, first * bytes_,
                blocks * bytes_);
  }

  size_t count_ = 0;
  size_t blocks_ = 0;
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
      : lists_(mirror.*role.staging) {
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
               MPI_Datatype type);
  void copy(Direction direction, size_t first, size_t end) const {
    for (size_t rank = first; is_staged() && rank < end; ++rank) {
      copy_staged(direction, lists_.places[rank], lists_.offsets[rank], bytes(rank));
    }
  }

  Staging& lists_;
};

}  // namespace ferry::preload
