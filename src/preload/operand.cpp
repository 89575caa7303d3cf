#include "preload/operand.hpp"

#include <numeric>

namespace ferry::preload {

void ListedBlocks::arrange(Mirror& mirror, const Role& role, const void* buffer, size_t elements,
                           MPI_Datatype type) {
  type_ = &datatype_of(type, role.type);
  const size_t total = checked_bytes(elements, type_->size(), role.counts);
  ptrdiff_t lowest = 0;
  for (size_t rank = 0; rank < mirror.size; ++rank) {
    lists_.counts[rank] *= type_->size();
    ptrdiff_t& place = lists_.places[rank];
    if (__builtin_mul_overflow(bytes(rank) > 0 ? place : 0, type_->extent, &place)) {
      refuse(MPI_ERR_ARG, role.displacements, "is too large for any buffer");
    }
    lowest = std::min(lowest, place);
  }
  if (total == 0) return;
  check_buffer(buffer, *type_, role.buffer);

  if (!type_->dense) {
    std::exclusive_scan(lists_.counts.begin(), lists_.counts.end(), lists_.offsets.begin(),
                        size_t{0});
    return stage(mirror, role, buffer, total);
  }
  // MPI's displacements may be negative, but not Ferry's.
  use_directly(shifted(buffer, lowest));
  for (size_t rank = 0; rank < mirror.size; ++rank) {
    lists_.offsets[rank] = static_cast<size_t>(lists_.places[rank]) - static_cast<size_t>(lowest);
  }
}

}  // namespace ferry::preload
