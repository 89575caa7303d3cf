// The way in from MPI: a call goes to Ferry or on to MPI, and a failure to the error handler.
#pragma once

#include <tuple>

#include "preload/errors.hpp"
#include "preload/mirror.hpp"
#include "preload/no_data.hpp"
#include "preload/progress.hpp"
#include "preload/report.hpp"

namespace ferry::preload {

// What a call's body has done.
struct Handled {
  Route route = Route::mpi;
  size_t bytes = 0;  // of this rank's input; in a broadcast or scatter, of its output
};

// As in MPI, a call in which no rank has any data involves no other rank.
inline constexpr Handled nothing_to_do{Route::none};

template <MpiFunction Call, typename Body, auto Native, typename = decltype(Native)>
struct Server;

// `Body` gets the mirror of the last argument, and all the arguments. It may leave the call to MPI,
// but must then do so on every rank.
template <MpiFunction Call, typename Body, auto Native, typename... Arguments>
struct Server<Call, Body, Native, int (*)(Arguments...)> {
  static int serve(Arguments... arguments) {
    MPI_Comm comm = std::get<sizeof...(arguments) - 1>(std::tie(arguments...));
    const int64_t start = reporting ? begin_reported_call() : 0;
    Handled handled;
    Mirror* mirror = nullptr;
    int code = MPI_SUCCESS;
    std::unique_lock<std::recursive_mutex> turn;
    try {
      const std::unique_ptr<Mirror>* known = mirrors.find(comm);
      mirror = known != nullptr                  ? known->get()
               : has_no_data<Call>(arguments...) ? nullptr
                                                 : make_mirror(comm);
      if (mirror != nullptr) {
        if (mirror->may_be_shared) [[unlikely]]
          turn = std::unique_lock(mirror->turn);
        advance_mpi_if_in_use();
        handled = Body()(*mirror, arguments...);
        if (handled.route == Route::ferry) ++mirror->calls;
        if (mirror->departure != nullptr) [[unlikely]]
          point_out(Call, std::exchange(mirror->departure, nullptr));
      }
    } catch (...) {
      code = explain_failure(name_of(Call));
    }
    if (code != MPI_SUCCESS) [[unlikely]] {
      is_inside_call = false;
      PMPI_Comm_call_errhandler(comm, code);
      return code;
    }
    if (handled.route == Route::mpi) code = Native(arguments...);
    if (reporting) [[unlikely]]
      end_reported_call(Call, handled.route, handled.bytes, start,
                        code == MPI_SUCCESS ? mirror : nullptr);
    return code;
  }
};

template <MpiFunction Call, auto Native, typename Body>
void* server_for(Body /*body*/) {
  return reinterpret_cast<void*>(Server<Call, Body, Native>::serve);
}

#define FERRY_SERVE_FORM(function, counts, native, body)                                          \
  core.served(MpiFunction::function, Counts::counts) = server_for<MpiFunction::function, native>( \
      [](Mirror & mirror, auto... arguments)                                                      \
          __attribute__((always_inline)) { return body(mirror, arguments...); })

#if MPI_VERSION >= 4
#define FERRY_SERVE(function, body)                         \
  FERRY_SERVE_FORM(function, usual, PMPI_##function, body); \
  FERRY_SERVE_FORM(function, large, PMPI_##function##_c, body)
#else
#define FERRY_SERVE(function, body) FERRY_SERVE_FORM(function, usual, PMPI_##function, body)
#endif

void serve_moving(Core& core);
void serve_reducing(Core& core);
void serve_exchanging(Core& core);

}  // namespace ferry::preload
