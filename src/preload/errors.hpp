// Failures, on their way to a communicator's error handler.
#pragma once

#include <ferry.h>
#include <mpi.h>

#include <string>

#include "preload/functions.hpp"

namespace ferry::preload {

inline constexpr const char* buffers_overlap = "sendbuf and recvbuf overlap";
inline constexpr const char* room_to_spare = "a receive is larger than what is sent";

struct Refusal {
  int error_class;
  std::string text;
};

[[noreturn, gnu::cold]] void refuse(int error_class, const char* argument, const char* fault);
[[noreturn, gnu::cold]] void refuse_for_ferry(ferry_status status);

inline void check(ferry_status status) {
  if (status != FERRY_OK) [[unlikely]]
    refuse_for_ferry(status);
}

// Prints the exception being handled, since an MPI error class carries no text, and returns its
// class.
[[gnu::cold]] int explain_failure(const char* function);

// With FERRY_DEBUG, says once for each function that a call has departed from the standard.
[[gnu::cold]] void point_out(MpiFunction call, const char* departure);

// One line on standard error.
void print_line(const std::string& text);

int world_rank();

}  // namespace ferry::preload
