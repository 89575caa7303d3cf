// NCCL's arithmetic, with the ways in which it differs from Ferry's.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gpu/nccl_library.hpp"

namespace fake_nccl {

size_t width_of(ferry::nccl::Type type);

// Adds the ranks' terms one after another, and rounds to the type at every hop. A minimum or
// maximum prefers a number to a NaN. An average scales each term first.
void reduce(ferry::nccl::Type type, ferry::nccl::Op op,
            std::span<const std::vector<std::byte>> terms, std::byte* result);

}  // namespace fake_nccl
