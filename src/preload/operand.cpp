#include "preload/operand.hpp"

#include <numeric>

namespace ferry::preload {

Blocks::Arranged Blocks::arrange(Mirror& mirror, const Role& role, const void* buffer,
                                 MPI_Count count, MPI_Datatype handle, size_t blocks) {
  const size_t elements = checked_count(count, role.count);
  if (elements == 0) return {};
  const Datatype& type = datatype_of(handle, role.type);
  const size_t bytes = checked_bytes(elements, type.size(), role.count);
  if (bytes == 0) return {};
  check_buffer(buffer, type, role.buffer);
  const size_t total = checked_bytes(bytes, blocks, role.count);
  if (type.dense || (total == type.size() && type.shape.is_one_run())) {
    return {shifted(buffer, type.start), bytes};
  }
  PackBuffer& pack_buffer = mirror.*role.pack_buffer;
  return {pack_buffer.begin(type, buffer, total), bytes, &pack_buffer};
}

void ListedBlocks::arrange(Mirror& mirror, const Role& role, const void* buffer, size_t elements,
                           MPI_Datatype handle) {
  const Datatype& type = datatype_of(handle, role.type);
  total_ = checked_bytes(elements, type.size(), role.counts);
  ptrdiff_t lowest = PTRDIFF_MAX;
  for (size_t rank = 0; rank < mirror.size; ++rank) {
    lists_.counts[rank] *= type.size();
    ptrdiff_t& place = lists_.places[rank];
    if (__builtin_mul_overflow(bytes(rank) > 0 ? place : 0, type.extent, &place)) {
      refuse(MPI_ERR_ARG, role.displacements, "is too large for any buffer");
    }
    if (bytes(rank) > 0) lowest = std::min(lowest, place);
  }
  if (total_ == 0) return;
  check_buffer(buffer, type, role.buffer);
  if (!type.dense) return use_packed_copy(type, buffer);

  // MPI's displacements may be negative, but not Ferry's.
  data_ = shifted(shifted(buffer, lowest), type.start);
  size_t end = 0;
  for (size_t rank = 0; rank < mirror.size; ++rank) {
    size_t& offset = lists_.offsets[rank];
    offset = bytes(rank) > 0
                 ? static_cast<size_t>(lists_.places[rank]) - static_cast<size_t>(lowest)
                 : 0;
    end = std::max(end, offset + bytes(rank));
  }
  span_ = Span::of(data_, end);
}

void ListedBlocks::use_packed_copy(const Datatype& type, const void* buffer) {
  std::exclusive_scan(lists_.counts.begin(), lists_.counts.end(), lists_.offsets.begin(),
                      size_t{0});
  data_ = lists_.begin(type, buffer, total_);
  pack_buffer_ = &lists_;
}

void ListedBlocks::set_apart() {
  if (pack_buffer_ != nullptr) return;
  lists_.places.assign(lists_.offsets.begin(), lists_.offsets.end());
  use_packed_copy(type_of_bytes(), data_);
}

bool ListedBlocks::has_block_in(Span other) const {
  for (size_t rank = 0; rank < lists_.counts.size(); ++rank) {
    if (Span::of(block(rank), bytes(rank)).overlaps(other)) return true;
  }
  return false;
}

}  // namespace ferry::preload
