// Starting and stopping.
#include <ferry/mpi.h>
#include <pthread.h>

#include <cmath>
#include <cstdlib>

#include "api/entry.hpp"
#include "bootstrap/mpi_bootstrap.hpp"
#include "bootstrap/mpi_library.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

bool ferry_started_mpi = false;

// UCX and CUDA tear themselves down at exit, and must not be in use by then.
void stop_thread_at_exit() {
  if (library.forked) return;
  const Instant deadline = Clock::now() + 1s;
  while (!library.lock.try_lock()) {
    if (Clock::now() > deadline) return;  // exit from a signal handler, inside a call
    std::this_thread::yield();
  }
  if (library.runtime != nullptr) library.runtime->engine().progress_thread().stop();
  library.lock.unlock();
}

void watch_for_fork_and_exit() {
  pthread_atfork(nullptr, nullptr, [] { library.forked = library.runtime != nullptr; });
  (void)std::atexit(stop_thread_at_exit);
}

StartOptions read_options(const ferry_options* given) {
  StartOptions options;
  if (given == nullptr) return options;
  const auto refuse = [&](const char* text) {
    options.failure = {FERRY_ERR_INVALID, text};
    return options;
  };
  if (given->size < sizeof(ferry_options) || given->size > 4 * KiB) {
    return refuse("options->size is not set; start from FERRY_OPTIONS_INIT");
  }
  const Bytes newer =
      Bytes(reinterpret_cast<const std::byte*>(given), given->size).subspan(sizeof *given);
  if (std::any_of(newer.begin(), newer.end(), [](std::byte b) { return b != std::byte{}; })) {
    return refuse("options sets a field that this version of Ferry does not know");
  }
  const double seconds = given->timeout_seconds;
  if (std::isnan(seconds)) return refuse("options->timeout_seconds is not a number");
  if (seconds != 0) options.timeout = seconds < 0 ? forever : from_seconds(seconds);
  options.hook = {given->progress, given->progress_argument};
  return options;
}

void check_not_running(ferry_comm* world) {
  required(world, "world");
  if (library.runtime != nullptr) fail(FERRY_ERR_INVALID, "Ferry is already running");
  *world = nullptr;
}

void start(MPI_Comm comm, const StartOptions& options, ferry_comm& world) {
  check_launcher_matches_mpi();
  const Duration timeout = start_up_timeout(options.timeout);
  MpiBootstrap bootstrap(comm, timeout);
  auto runtime = std::make_unique<Runtime>(library.lock, bootstrap, options);
  int world_size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  if (bootstrap.size() == world_size && runtime->roster().mpi_may_use_tcp()) {
    guard_mpi_finalize(timeout);
  }
  if (library.generation++ == 0) watch_for_fork_and_exit();
  library.runtime = runtime.release();
  world = handle_of(&library.runtime->world());
}

bool wants_mpi_transport() {
  try {
    return read_settings().transport == TransportChoice::mpi;
  } catch (const Error&) {
    return false;  // start-up will tell all ranks
  }
}

void end_mpi_if_ours() {
  if (std::exchange(ferry_started_mpi, false)) end_mpi();
}

}  // namespace

ferry_status ferry_init(ferry_comm* world) {
  return guarded(__func__, [&] {
    check_not_running(world);
    if (!mpi_is_running()) {
      start_mpi(wants_mpi_transport());
      ferry_started_mpi = true;
    }
    try {
      start(MPI_COMM_WORLD, {}, *world);
    } catch (const Error& error) {
      // With a rank missing, MPI_Finalize would hang.
      if (error.status() == FERRY_ERR_TIMEOUT) ferry_started_mpi = false;
      throw;
    }
  });
}

ferry_status ferry_init_mpi_handle(int mpi_comm, const ferry_options* options, ferry_comm* world) {
  return guarded("ferry_init_mpi", [&] {
    check_not_running(world);
    if (!mpi_is_running()) fail(FERRY_ERR_INVALID, "mpi_comm cannot be used before MPI_Init");
    start(MPI_Comm_f2c(mpi_comm), read_options(options), *world);
  });
}

ferry_status ferry_finalize(void) {
  return guarded(__func__, [] {
    if (library.runtime == nullptr) {
      // After a failed ferry_init, MPI is all that is left to end.
      if (ferry_started_mpi) return end_mpi_if_ours();
      fail(FERRY_ERR_INVALID, "Ferry is not running: call ferry_init first");
    }
    std::unique_ptr<Runtime> runtime(std::exchange(library.runtime, nullptr));
    const Runtime::Departure departure = runtime->shut_down();
    runtime.reset();
    if (departure.all_present) end_mpi_if_ours();
    ferry_started_mpi = false;
    if (departure.failure) throw Error(departure.failure.status, departure.failure.text);
  });
}
