// Starting and ending MPI itself.
#pragma once

#include <mpi.h>

#include "base/clock.hpp"

namespace ferry {

// Throws SYSTEM, with MPI's text.
void check_mpi(int code, const char* function);

// Gives up the core while it waits, which MPICH's own waits never do. False after the timeout.
bool await_mpi(MPI_Request& request, Duration timeout);

bool mpi_has_started();
bool mpi_has_ended();
// Throws INVALID if MPI has already ended.
bool mpi_is_running();
void start_mpi(bool for_threads);
// Whether a thread of Ferry's may call MPI at any time.
bool mpi_allows_threads();
// Throws INVALID if the launcher started several ranks but MPI sees only this one, unless `comm` is
// MPI_COMM_SELF, which asks for that.
void check_launcher_matches_mpi(MPI_Comm comm);
// Returns within a bound even where MPI_Finalize does not.
void end_mpi();

// Collective over MPI_COMM_WORLD. Keeps MPICH 4.0 from hanging in MPI_Finalize, whoever calls it,
// as it does once its traffic has crossed UCX's TCP transport.
void guard_mpi_finalize(Duration timeout);

}  // namespace ferry
