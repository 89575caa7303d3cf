// An operator from MPI_Op_create as one of Ferry's. MPI applies it, since it alone knows how to
// call a function of each language. That happens on the thread that waits in the collective.
#pragma once

#include <ferry.h>
#include <mpi.h>

#include <map>

namespace ferry::preload {

bool is_user_operator(MPI_Op op);

class UserOperator {
 public:
  UserOperator() = default;
  ~UserOperator();
  UserOperator(const UserOperator&) = delete;
  UserOperator& operator=(const UserOperator&) = delete;

  // For FERRY_BYTE, and until the next call.
  ferry_op stand_for(MPI_Op op, MPI_Datatype type, size_t extent);

 private:
  static void combine(const void* lower, void* higher, size_t elements, void* self);

  MPI_Op op_ = MPI_OP_NULL;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  std::map<size_t, ferry_op> by_extent_;
};

}  // namespace ferry::preload
