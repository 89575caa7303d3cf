// Lists of type(ferry_tensor), as the C interface takes them.
#pragma once

#include <ferry/params.h>

#include <span>

#include "descriptors.hpp"

namespace ferry::fortran {

// The result points into `list`, and is valid until this thread's next call.
std::span<ferry_tensor> tensors_in(Descriptor list, const char* name);

}  // namespace ferry::fortran
