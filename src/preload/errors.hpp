// Failures, on their way to a communicator's error handler.
#pragma once

#include <ferry.h>

#include <string>

#include "preload/mpi_api.hpp"

namespace ferry::preload {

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

// One line on standard error.
void print_line(const std::string& text);

int world_rank();

}  // namespace ferry::preload
