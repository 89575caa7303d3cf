// An operator from MPI_Op_create as one of Ferry's, on packed elements. MPI applies it, since it
// alone knows how to call a function of each language. Any thread that waits in Ferry may run it,
// so it is not for a job with threads.
#pragma once

#include <ferry.h>
#include <mpi.h>

#include <array>
#include <map>

#include "preload/datatype.hpp"
#include "preload/scratch.hpp"

namespace ferry::preload {

bool is_user_operator(MPI_Op op);

class UserOperator {
 public:
  UserOperator() = default;
  ~UserOperator();
  UserOperator(const UserOperator&) = delete;
  UserOperator& operator=(const UserOperator&) = delete;

  // For FERRY_BYTE, and until the next call.
  ferry_op stand_for(MPI_Op op, MPI_Datatype handle, const Datatype& type);

 private:
  static void combine(const void* lower, void* higher, size_t elements, void* self);
  void lay_out_operands();
  void combine_laid_out(const std::byte* lower, std::byte* higher, size_t elements) const;

  MPI_Op op_ = MPI_OP_NULL;
  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
  const Datatype* type_ = nullptr;
  std::map<size_t, ferry_op> by_size_;

  // Where a type that is not plain is laid out as the function expects, some elements at a time.
  uint64_t laid_out_ = 0;  // that type's serial
  Scratch room_;
  std::array<std::byte*, 2> operands_{};
  size_t at_a_time_ = 0;
};

}  // namespace ferry::preload
