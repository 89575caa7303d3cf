#include "preload/user_operator.hpp"

#include <ferry/custom.h>

#include "preload/errors.hpp"
#include "preload/recipes.hpp"

namespace ferry::preload {

bool is_user_operator(MPI_Op op) {
  return index_of(op) == operators.size() && op != MPI_OP_NULL && op != MPI_REPLACE &&
         op != MPI_NO_OP;
}

UserOperator::~UserOperator() {
  for (const auto& [extent, op] : by_extent_) ferry_op_destroy(op);
}

ferry_op UserOperator::stand_for(MPI_Op op, MPI_Datatype type, size_t extent) {
  op_ = op;
  type_ = type;
  ferry_op& own = by_extent_[extent];
  if (own == 0) check(ferry_op_create(combine, extent, this, &own));
  return own;
}

// Ferry combines at most a segment at a time, so the count fits an int.
void UserOperator::combine(const void* lower, void* higher, size_t elements, void* self) {
  const auto& user = *static_cast<const UserOperator*>(self);
  PMPI_Reduce_local(lower, higher, static_cast<int>(elements), user.type_, user.op_);
}

}  // namespace ferry::preload
