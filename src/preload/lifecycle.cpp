// Starts Ferry with MPI, and ends it as MPI_Finalize begins.
#include "preload/mpi_api.hpp"

#include <ferry/mpi.h>

#include <chrono>
#include <cstdlib>

#include "preload/datatype.hpp"
#include "preload/errors.hpp"
#include "preload/mirror.hpp"
#include "preload/report.hpp"

namespace ferry::preload {
namespace {

bool serving = false;
// Carries no messages, and returns its errors. It is not made from MPI_COMM_SELF, where a probe may
// make no progress.
MPI_Comm quiet_comm;

// A probe that finds nothing advances all of MPI's messages. It may cost system calls, so it gets
// only a small share of a wait.
void advance_mpi(void* /*argument*/) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds interval{50};
  thread_local Clock::time_point next_turn;
  const Clock::time_point now = Clock::now();
  if (now < next_turn) return;
  next_turn = now + interval;
  int found = 0;
  PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, quiet_comm, &found, MPI_STATUS_IGNORE);
}

ferry_options options_for_mpi() {
  ferry_options options = FERRY_OPTIONS_INIT;
  const char* timeout = std::getenv("FERRY_TIMEOUT");
  if (timeout == nullptr || *timeout == '\0') options.timeout_seconds = -1;
  options.progress = advance_mpi;
  return options;
}

int stop(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  print_report();
  if (serving) {
    stop_mirroring();
    stop_watching_datatypes();
    if (ferry_finalize() != FERRY_OK) print_line(ferry_last_error());
  }
  return PMPI_Comm_free(&quiet_comm);
}

// In any language, MPI_Finalize first deletes the attributes of MPI_COMM_SELF, latest first. So the
// program's own callbacks there are still served.
void stop_at_finalize() {
  int key = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  PMPI_Comm_free_keyval(&key);
}

int start_after(int code) {
  if (code != MPI_SUCCESS) return code;
  PMPI_Comm_dup(MPI_COMM_WORLD, &quiet_comm);
  PMPI_Comm_set_errhandler(quiet_comm, MPI_ERRORS_RETURN);
  start_report();

  const ferry_options options = options_for_mpi();
  ferry_comm world = nullptr;
  serving = ferry_init_mpi(MPI_COMM_WORLD, &options, &world) == FERRY_OK;  // alike on all ranks
  if (serving) {
    start_watching_datatypes(quiet_comm);
    start_mirroring(world);
  } else if (world_rank() == 0) {
    print_line(std::string("leaving every call to MPI: ") + ferry_last_error());
  }
  stop_at_finalize();
  return MPI_SUCCESS;
}

}  // namespace
}  // namespace ferry::preload

int MPI_Init(int* argc, char*** argv) { return ferry::preload::start_after(PMPI_Init(argc, argv)); }

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return ferry::preload::start_after(PMPI_Init_thread(argc, argv, required, provided));
}
