#include "preload/errors.hpp"

#include <ferry/debug.h>

#include <atomic>
#include <cstdio>
#include <exception>

namespace ferry::preload {
namespace {

int class_of(ferry_status status) {
  switch (status) {
    // Every other argument has been checked before Ferry sees it.
    case FERRY_ERR_INVALID: return MPI_ERR_BUFFER;
    case FERRY_ERR_TRUNCATED: return MPI_ERR_TRUNCATE;
    case FERRY_ERR_MISMATCH: return MPI_ERR_NOT_SAME;
    case FERRY_ERR_UNSUPPORTED: return MPI_ERR_UNSUPPORTED_OPERATION;
#ifdef MPI_ERR_PROC_ABORTED
    case FERRY_ERR_PEER_LOST: return MPI_ERR_PROC_ABORTED;
#endif
    default: return MPI_ERR_OTHER;
  }
}

void print_failure(const char* function, const char* text) {
  (void)std::fprintf(stderr, "ferry: MPI_%s failed on rank %d: %s\n", function, world_rank(), text);
}

}  // namespace

void refuse(int error_class, const char* argument, const char* fault) {
  throw Refusal{error_class, std::string(argument) + " " + fault};
}

void refuse_for_ferry(ferry_status status) { throw Refusal{class_of(status), ferry_last_error()}; }

int explain_failure(const char* function) {
  try {
    throw;
  } catch (const Refusal& refusal) {
    print_failure(function, refusal.text.c_str());
    return refusal.error_class;
  } catch (const std::exception&) {
    print_failure(function, "out of memory");
    return MPI_ERR_NO_MEM;
  }
}

void point_out(MpiFunction call, const char* departure) {
  static ByFunction<std::atomic<const char*>> latest;
  if (latest(call).exchange(departure) == departure || ferry_get_debug_level() == FERRY_DEBUG_OFF)
    return;
  (void)std::fprintf(stderr, "ferry: MPI_%s on rank %d: %s, which MPI's standard forbids\n",
                     name_of(call), world_rank(), departure);
}

void print_line(const std::string& text) {
  (void)std::fprintf(stderr, "ferry: %s\n", text.c_str());
}

int world_rank() {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

}  // namespace ferry::preload
