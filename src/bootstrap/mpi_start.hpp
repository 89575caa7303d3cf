#pragma once

namespace ferry {

// start_mpi, but on one node MPI's own UCX opens no TCP listener, unless UCX_TLS asks for one.
void start_mpi_without_listeners(bool for_threads);

}  // namespace ferry
