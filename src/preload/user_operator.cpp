#include "preload/user_operator.hpp"

#include <ferry/custom.h>

#include <algorithm>
#include <cstring>

#include "preload/errors.hpp"
#include "preload/recipes.hpp"

namespace ferry::preload {

bool is_user_operator(MPI_Op op) {
  return index_of(op) == operators.size() && op != MPI_OP_NULL && op != MPI_REPLACE &&
         op != MPI_NO_OP;
}

UserOperator::~UserOperator() {
  for (const auto& [size, op] : by_size_) ferry_op_destroy(op);
}

ferry_op UserOperator::stand_for(MPI_Op op, MPI_Datatype handle, const Datatype& type) {
  op_ = op;
  handle_ = handle;
  type_ = &type;
  if (!type.plain && laid_out_ != type.serial) lay_out_operands();
  ferry_op& own = by_size_[type.size()];
  if (own == 0) check(ferry_op_create(combine, type.size(), this, &own));
  return own;
}

void UserOperator::lay_out_operands() {
  constexpr ptrdiff_t fits_a_cache = 16 << 10;
  constexpr ptrdiff_t alignment = alignof(std::max_align_t);
  MPI_Aint first = 0;
  MPI_Aint span = 0;
  PMPI_Type_get_true_extent(handle_, &first, &span);
  const ptrdiff_t extent = type_->extent;
  const ptrdiff_t more = extent >= span ? fits_a_cache / extent : 0;
  at_a_time_ = static_cast<size_t>(more) + 1;
  // A function may assign whole structs, with the padding at both their ends.
  const ptrdiff_t margin = std::clamp<ptrdiff_t>(extent, 0, fits_a_cache) / alignment + 1;
  const ptrdiff_t each = ((more * extent + span) / alignment + 2 + 2 * margin) * alignment;
  std::byte* const room = room_.at_least(2 * static_cast<size_t>(each));
  operands_[0] = shifted(room, margin * alignment - (first & -alignment));
  operands_[1] = shifted(operands_[0], each);
  laid_out_ = type_->serial;
}

// Ferry combines at most a segment at a time, so the count fits an int.
void UserOperator::combine(const void* lower, void* higher, size_t elements, void* self) {
  const auto& user = *static_cast<const UserOperator*>(self);
  if (user.type_->plain) {
    PMPI_Reduce_local(lower, higher, static_cast<int>(elements), user.handle_, user.op_);
    return;
  }
  for (size_t done = 0; done < elements; done += user.at_a_time_) {
    const auto offset = static_cast<ptrdiff_t>(done * user.type_->size());
    user.combine_laid_out(shifted(lower, offset), shifted(higher, offset),
                          std::min(user.at_a_time_, elements - done));
  }
}

// Packer would call Ferry, which an operator must not.
void UserOperator::combine_laid_out(const std::byte* lower, std::byte* higher,
                                    size_t elements) const {
  const StridedRun::Dimension each{elements, type_->extent, type_->size()};
  type_->shape.for_each_run(each, [&](ptrdiff_t place, size_t packed, size_t bytes) {
    std::memcpy(shifted(operands_[0], place), lower + packed, bytes);
    std::memcpy(shifted(operands_[1], place), higher + packed, bytes);
  });
  PMPI_Reduce_local(operands_[0], operands_[1], static_cast<int>(elements), handle_, op_);
  type_->shape.for_each_run(each, [&](ptrdiff_t place, size_t packed, size_t bytes) {
    std::memcpy(higher + packed, shifted(operands_[1], place), bytes);
  });
}

}  // namespace ferry::preload
