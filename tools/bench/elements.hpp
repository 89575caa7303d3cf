// Types and operators, as the user, Ferry and MPI name them.
#pragma once

#include <ferry.h>
#include <mpi.h>

#include <string>
#include <vector>

namespace bench {

struct Type {
  const char* name;
  ferry_dtype ferry;
  MPI_Datatype mpi;  // MPI_DATATYPE_NULL if MPI has none that takes the same operators
};

struct Operator {
  const char* name;
  ferry_op ferry;
  MPI_Op mpi;  // MPI_OP_NULL if MPI has none
};

// These throw a UsageError that lists the valid names.
const Type& find_type(const char* option, const std::string& name);
// One, or for "all" those listed.
std::vector<const Type*> find_types(const char* option, const std::string& name,
                                    const std::vector<std::string>& all);
const Operator& find_operator(const char* option, const std::string& name);

}  // namespace bench
