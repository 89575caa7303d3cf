// Starting and stopping.
#include "api/start/lifecycle.hpp"

#include <pthread.h>

#include <cstdlib>

#include "api/communication/callbacks.hpp"
#include "api/seconds.hpp"
#include "api/sized_struct.hpp"
#include "base/log.hpp"
#include "base/parse.hpp"
#include "bootstrap/mpi_bootstrap.hpp"
#include "bootstrap/mpi_library.hpp"
#include "bootstrap/mpi_start.hpp"
#include "bootstrap/store_bootstrap.hpp"
#include "transport/shm/heap.hpp"

namespace ferry::api {
namespace {

// Processes do not start at the same moment, so a short FERRY_TIMEOUT is stretched.
constexpr Duration shortest_arrival_limit = 5s;
// For a client of the program's own: all ranks have left that store by then.
constexpr Duration endpoint_linger_limit = 2s;
// For threads that an abort has just released.
constexpr Duration leaving_limit = 3s;

Job* current_job = nullptr;  // like the runtime, never destroyed at exit
std::atomic<const char*> current_method = nullptr;
std::atomic<const char*> current_transport = nullptr;
bool ferry_started_mpi = false;

void end_mpi_if_ours() {
  if (std::exchange(ferry_started_mpi, false)) end_mpi();
}

void stop_running() {
  current_method = current_transport = nullptr;
  std::unique_ptr<Job> job(std::exchange(current_job, nullptr));
  std::unique_ptr<Runtime> runtime(std::exchange(library.runtime, nullptr));
  std::unique_ptr<Communicators> communicators(std::exchange(library.communicators, nullptr));
  if (job->rendezvous) job->rendezvous->announce_end();
  // The stores outlive this last meeting, and so every rank's use of them.
  const Communicators::Ending ending = communicators->shut_down();
  communicators.reset();
  runtime.reset();
  if (ending.all_present) end_mpi_if_ours();
  ferry_started_mpi = false;
  job.reset();
  if (ending.failure) throw Error(ending.failure.status, ending.failure.text);
}

// A launcher ends the job when one rank exits, perhaps while another is still saving.
bool must_finalize_at_exit() {
  const bool can_talk = !library.runtime->runs_over_mpi() || !mpi_has_ended();
  return can_talk && current_job->preemption && current_job->preemption->reached();
}

// UCX and CUDA tear themselves down at exit, and must not be in use by then.
void wind_up_at_exit() {
  if (library.forked) return;
  const Instant deadline = Clock::now() + 1s;
  while (!library.lock.try_lock()) {
    if (Clock::now() > deadline) return;  // exit from a signal handler, inside a call
    std::this_thread::yield();
  }
  const std::lock_guard hold(library.lock, std::adopt_lock);
  if (library.runtime == nullptr) return;
  try {
    callbacks::abandon();
    if (must_finalize_at_exit()) return stop_running();
    library.communicators->close_stream_queues();
    library.runtime->engine().progress_thread().stop();
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

void disown_in_child() {
  library.forked |= library.runtime != nullptr;
  current_method = current_transport = nullptr;
  Preemption::disown();
  Heap::of_this_process().disown();
}

// A bad setting is passed over here, so that start-up can tell all ranks of it.
Duration timeout_setting() {
  return parse_duration(canonical_setting("FERRY_TIMEOUT").value_or(""))
      .value_or(default_settings().timeout);
}

const char* transport_name(const Runtime& runtime) {
  const bool shares = runtime.settings().transport == TransportChoice::automatic;
  if (runtime.runs_over_mpi()) return shares ? "shm+mpi" : "mpi";
  return shares ? "shm+ucx" : "ucx";
}

}  // namespace

Job& running_job() { return *current_job; }
const char* running_method() { return current_method; }
const char* running_transport() { return current_transport; }

void meet(Rendezvous& rendezvous, const Deadline& deadline) {
  static std::atomic<bool> has_met = false;
  rendezvous.meet(deadline, has_met);
  has_met = true;
}

Start::Start(const ferry_options* options, ferry_comm* world) : world_(required(world, "world")) {
  check_not_running();
  reserve_standard_descriptors();
  world_ = nullptr;
  try {
    constexpr size_t oldest = offsetof(ferry_options, arrival_seconds);
    const ferry_options given = options != nullptr
                                    ? understood(options, "options", "ferry_options", oldest)
                                    : ferry_options{};
    options_.timeout = chosen_limit(given.timeout_seconds, "options->timeout_seconds");
    options_.hook = {given.progress, given.progress_context};
    arrival_limit_ = chosen_limit(given.arrival_seconds, "options->arrival_seconds");
  } catch (const Error&) {
    options_.failure = current_failure();
  }
  options_.default_store = &job_->default_store;
  options_.phases = &phases_;
  deadline_ = Deadline(arrival_limit_.value_or(
      std::max(options_.timeout.value_or(timeout_setting()), shortest_arrival_limit)));
}

void Start::check_not_running() const {
  if (library.runtime != nullptr) fail(FERRY_ERR_INVALID, "Ferry is already running");
}

void Start::alone() {
  WorldOfOne bootstrap;
  finish(new_runtime(bootstrap), "alone");
}

void Start::on_mpi_world() {
  if (!mpi_is_running()) {
    SharedSegment::check_limits(1);  // or MPI's own shared memory would bring SIGXFSZ
    start_mpi_without_listeners(canonical_setting("FERRY_TRANSPORT") == "mpi");
    ferry_started_mpi = true;
    phases_.end("MPI_Init");
  }
  try {
    on_mpi(MPI_COMM_WORLD);
  } catch (const Error& error) {
    // With a rank missing, MPI_Finalize would hang.
    if (error.status() == FERRY_ERR_TIMEOUT) ferry_started_mpi = false;
    throw;
  }
}

void Start::on_mpi(MPI_Comm comm) {
  check_launcher_matches_mpi(comm);
  const Duration timeout = start_up_timeout(options_.timeout);
  MpiBootstrap bootstrap(comm);
  bootstrap.await_everyone(arrival_limit_.value_or(timeout));
  phases_.end("arrival");
  std::unique_ptr<Runtime> runtime = new_runtime(bootstrap);
  int world_size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  if (bootstrap.size() == world_size && runtime->roster().mpi_may_use_tcp()) {
    guard_mpi_finalize(timeout);
  }
  finish(std::move(runtime), "mpi");
}

void Start::at(StoreEndpoint endpoint, const char* method) {
  auto rendezvous = std::make_unique<Rendezvous>(std::move(endpoint), endpoint_linger_limit);
  meet(*rendezvous, deadline_);
  phases_.end("arrival");
  std::unique_ptr<Runtime> runtime;
  {
    StoreBootstrap bootstrap(rendezvous->store(), rendezvous->identity(), "gone on with the start");
    try {
      runtime = new_runtime(bootstrap);
    } catch (...) {
      bootstrap.leave();
      throw;
    }
    bootstrap.leave();
  }
  if (rendezvous->serves()) job_->rendezvous = std::move(rendezvous);
  finish(std::move(runtime), method);
}

std::unique_ptr<Runtime> Start::new_runtime(Bootstrap& bootstrap) {
  return std::make_unique<Runtime>(library.lock, bootstrap, options_);
}

void Start::finish(std::unique_ptr<Runtime> runtime, const char* method) {
  phases_.end("parting");
  const int rank = runtime->roster().rank();
  if (logs(rank == 0 ? DebugLevel::info : DebugLevel::detail)) {
    warn(join("rank ", rank, " of ", runtime->roster().size(), " started (", method, ") in ",
              phases_.text()));
  }
  if (library.generation++ == 0) {
    pthread_atfork(nullptr, nullptr, disown_in_child);
    (void)std::atexit(wind_up_at_exit);
  }
  library.communicators = new Communicators(*runtime, library.generation);
  library.runtime = runtime.release();
  current_job = job_.release();
  current_method = method;
  current_transport = transport_name(*library.runtime);
  world_ = handle_of(&library.communicators->world());
}

}  // namespace ferry::api

ferry_status ferry_finalize(void) {
  using namespace ferry::api;
  return guarded(__func__, [] {
    callbacks::finish_all();
    if (library.runtime != nullptr) library.communicators->finish_queued_calls(leaving_limit);
    if (library.runtime != nullptr &&
        !library.runtime->engine().outwait_other_threads(leaving_limit)) {
      ferry::fail(FERRY_ERR_INVALID,
                  "another thread is waiting in Ferry; abort its communicator first");
    }
    if (library.runtime != nullptr) return stop_running();
    // After a failed ferry_init, MPI is all that is left to end.
    if (ferry_started_mpi) return end_mpi_if_ours();
    ferry::fail(FERRY_ERR_INVALID, "Ferry is not running: call ferry_init first");
  });
}
