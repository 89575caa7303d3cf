#include "bootstrap/mpi_library.hpp"

#include <array>
#include <thread>

#include "base/awake_clock.hpp"
#include "base/error.hpp"
#include "bootstrap/launcher.hpp"

namespace ferry {

void check_mpi(int code, const char* function) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  fail(FERRY_ERR_SYSTEM, function, " failed: ", text.data());
}

bool await_mpi(MPI_Request& request, Duration timeout) {
  const Instant start = AwakeClock::now();
  for (;;) {
    int done = 0;
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0) return true;
    const Duration waited = AwakeClock::now() - start;
    if (waited > timeout) return false;
    if (waited < 20us) continue;
    if (waited < 20ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(200us);
    }
  }
}

bool mpi_has_ended() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

bool mpi_has_started() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

bool mpi_is_running() {
  if (mpi_has_ended()) {
    fail(FERRY_ERR_INVALID, "MPI has been finalized and cannot start again; to start Ferry more ",
         "than once, call MPI_Init first");
  }
  return mpi_has_started();
}

void start_mpi(bool for_threads) {
  const int wanted = for_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  int granted = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, wanted, &granted), "MPI_Init_thread");
}

bool mpi_allows_threads() {
  int level = 0;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

void check_launcher_matches_mpi(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  // A world of several ranks shows that MPI supports the launcher. Any other size in the
  // environment is then stale, or an outer launcher's.
  if (size > 1 || comm == MPI_COMM_SELF) return;
  const std::optional<std::string> launched = several_launched();
  if (!launched) return;
  fail(FERRY_ERR_INVALID, "the launcher started ", *launched, ", but MPI sees a world of size 1: ",
       "the launcher does not match the MPI library. Use that library's own mpiexec, or srun with ",
       "--mpi=pmi2 for MPICH and --mpi=pmix for Open MPI. To start without MPI, set MASTER_ADDR ",
       "and MASTER_PORT and call ferry_init_url(\"env://\"), or call ferry_init_coordinator");
}

}  // namespace ferry
