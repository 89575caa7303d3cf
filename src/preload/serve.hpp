// The way in from MPI: a call goes to Ferry or on to MPI, and a failure to the error handler.
#pragma once

#include "preload/errors.hpp"
#include "preload/mirror.hpp"
#include "preload/report.hpp"

namespace ferry::preload {

// `body` gets comm's mirror and the arguments. It may leave the call to MPI, but must then do so on
// every rank.
template <auto body, typename Native, typename... Arguments>
[[gnu::always_inline]] inline int serve(MpiFunction call, Native native, MPI_Comm comm,
                                        Arguments... arguments) {
  Route route = Route::mpi;
  int error = MPI_SUCCESS;
  try {
    if (Mirror* mirror = mirror_of(comm)) route = body(*mirror, arguments...);
  } catch (...) {
    error = explain_failure(name_of(call));
  }
  if (error != MPI_SUCCESS) [[unlikely]] {
    PMPI_Comm_call_errhandler(comm, error);
    return error;
  }
  if (reporting) [[unlikely]]
    count_call(call, route);
  return route == Route::ferry ? MPI_SUCCESS : native(arguments..., comm);
}

}  // namespace ferry::preload
