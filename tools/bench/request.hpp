// The request of a non-blocking collective, in either library.
#pragma once

#include <mpi.h>

#include "workload.hpp"

namespace bench {

struct Request {
  ferry_request ferry = nullptr;
  MPI_Request mpi = MPI_REQUEST_NULL;

  // Does the computation first, if there is one, and tests the request that many times during it.
  void finish(Library library, Computation* computation, int tests);
};

}  // namespace bench
