// Reductions on host memory, with the widest vector instructions that this processor has.
//
// Every operator is commutative bit for bit, and agrees with the GPU's kernels whatever the
// thread's floating-point modes are. Those and its flags are left as they were. Buffers need no
// alignment. A target may be exactly one of the sources if their elements are equally wide.
#pragma once

#include <cstddef>

#include "base/types.hpp"

namespace ferry {

struct Source {
  const std::byte* data = nullptr;
  Form form = Form::input;  // input or partial
};

struct Target {
  std::byte* data = nullptr;
  Form form = Form::result;  // partial or result
};

void reduce(const Reduction& reduction, Target target, Source left, Source right, size_t count);

// The reduction of one source.
void convert(const Reduction& reduction, Target target, Source source, size_t count);

// Writes results.
void fill_identity(const Reduction& reduction, std::byte* target, size_t count);

}  // namespace ferry
