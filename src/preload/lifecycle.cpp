// Starts Ferry with MPI, and ends it as MPI_Finalize begins.
#include <ferry/interop.h>
#include <ferry/mpi.h>

#include <cstdlib>

#include "preload/datatype.hpp"
#include "preload/serve.hpp"

namespace ferry::preload {
namespace {

bool serving = false;
// Carries no messages, and returns its errors. It is not made from MPI_COMM_SELF, where a probe may
// make no progress.
MPI_Comm quiet_comm;

ferry_options options_for_mpi() {
  ferry_options options = FERRY_OPTIONS_INIT;
  const char* timeout = std::getenv("FERRY_TIMEOUT");
  if (timeout == nullptr || *timeout == '\0') options.timeout_seconds = -1;
  options.progress = probe_mpi;
  return options;
}

int stop(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  if (serving) stop_mirroring();
  print_report(quiet_comm);
  if (serving) {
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

template <int (*End)(MPI_Comm*)>
int end_comm_with(MPI_Comm* comm) {
  return end_comm(comm, End);
}

bool on_any_rank(bool holds) {
  int any = holds ? 1 : 0;
  PMPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, quiet_comm);
  return any != 0;
}

}  // namespace

Core* ferry_preload_start() {
  PMPI_Comm_dup(MPI_COMM_WORLD, &quiet_comm);
  PMPI_Comm_set_errhandler(quiet_comm, MPI_ERRORS_RETURN);
  probe_on(quiet_comm);

  const ferry_options options = options_for_mpi();
  ferry_comm world = nullptr;
  serving = ferry_init_mpi(MPI_COMM_WORLD, &options, &world) == FERRY_OK;  // alike on all ranks
  if (serving) {
    start_advancing_mpi();
    start_watching_datatypes(quiet_comm);
    int level = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&level);
    job_has_threads = on_any_rank(level == MPI_THREAD_MULTIPLE);
    start_mirroring(world, on_any_rank(options.timeout_seconds >= 0));
  } else if (world_rank() == 0) {
    print_line(std::string("leaving every call to MPI: ") + ferry_last_error());
  }
  stop_at_finalize();

  static Core core;
  core.served(MpiFunction::Comm_free) = reinterpret_cast<void*>(end_comm_with<PMPI_Comm_free>);
  core.served(MpiFunction::Comm_disconnect) =
      reinterpret_cast<void*>(end_comm_with<PMPI_Comm_disconnect>);
  core.note_posting = note_posting;
  // MPICH takes no locks inside MPI_Finalize, and Ferry's thread may poll MPI.
  core.before_finalize = [] { (void)ferry_stop_progress_thread(); };
  serve_moving(core);
  serve_reducing(core);
  serve_exchanging(core);
  start_report(quiet_comm, core);
  return &core;
}

}  // namespace ferry::preload
