// One rank's share of a collective on float32, by Ferry's plan or by SMPI's model of an MPI.
#pragma once

#include <smpi/smpi.h>

#include "cluster.hpp"
#include "collective/planner.hpp"

namespace ferry::simgrid_judge {

// Only time is simulated, so all ranks use the same two buffers, whose contents mean nothing.
struct Buffers {
  void* in;
  void* out;
};

void call_ferry(Call call, const Tuning& tuning, Buffers buffers);
// Throws if the operation is not one that is compared.
void call_mpi(const Call& call, MPI_Op sum, Buffers buffers);

}  // namespace ferry::simgrid_judge
