// Reads a datatype's shape from the calls that made it.
#pragma once

#include <mpi.h>

#include "preload/shape.hpp"

namespace ferry::preload {

int combiner_of(MPI_Datatype type);
// Such a type is never freed.
bool is_predefined(int combiner);
ptrdiff_t extent_of(MPI_Datatype type);
Shape shape_of(MPI_Datatype type);

}  // namespace ferry::preload
