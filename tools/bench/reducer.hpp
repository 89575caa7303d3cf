// Many tensors: a reducer's step and a coalesced call, each against an MPI_Allreduce per tensor.
#pragma once

#include "workload.hpp"

namespace bench {

enum class Gradients { apart, views };

// The floats in all of ResNet-50's parameters.
size_t resnet50_count();

std::unique_ptr<Workload> make_reducer_step(const Case& c, Gradients gradients);
std::unique_ptr<Workload> make_coalesced(const Case& c);

}  // namespace bench
