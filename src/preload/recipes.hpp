// Which of MPI's reductions Ferry does, and how. That depends on the datatype and the operator
// alone, which MPI requires to be the same on every rank.
#pragma once

#include <ferry.h>
#include <mpi.h>

#include <array>
#include <cstddef>

namespace ferry::preload {

// Converts between packed elements and a type that Ferry can reduce, both in host memory.
struct Conversion {
  using Function = void(const std::byte* from, std::byte* to, size_t count);
  Function* to_ferry;
  Function* from_ferry;
};

struct Recipe {
  ferry_dtype dtype = 0;  // 0 leaves the reduction to MPI
  ferry_op op = 0;
  const Conversion* conversion = nullptr;
};

inline const std::array<MPI_Op, 12> operators = {MPI_SUM,  MPI_MAX,  MPI_MIN,    MPI_PROD,
                                                 MPI_LAND, MPI_LOR,  MPI_LXOR,   MPI_BAND,
                                                 MPI_BOR,  MPI_BXOR, MPI_MINLOC, MPI_MAXLOC};

// Returns operators.size() for an operator that is not listed.
[[gnu::always_inline]] inline size_t index_of(MPI_Op op) {
  size_t index = 0;
  while (index < operators.size() && operators[index] != op) ++index;
  return index;
}

using Recipes = std::array<Recipe, operators.size()>;

Recipes recipes_for(MPI_Datatype type, int combiner, size_t size);

}  // namespace ferry::preload
