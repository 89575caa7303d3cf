// Ends MPI, and works around a hang in MPICH 4.0's MPI_Finalize.
#include <future>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "bootstrap/mpi_library.hpp"
#include "store/deadline.hpp"

namespace ferry {
namespace {

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40000000 && MPICH_NUMVERSION < 40100000
constexpr bool finalize_can_hang = true;
#else
constexpr bool finalize_can_hang = false;
#endif

// Once all ranks are in MPI_Finalize it takes only moments; this allows for a loaded machine.
constexpr Duration finalize_limit = 20s;

MPI_Comm guard_comm = MPI_COMM_NULL;

// Leaves an unacknowledged message on each connection, so that closing it needs the other end.
void greet_everyone() {
  constexpr int most_ranks = 256;  // a larger job is unlikely to run over TCP
  int size = 0;
  MPI_Comm_size(guard_comm, &size);
  if (size > most_ranks) return;
  std::vector<MPI_Request> requests;
  for (int rank = 0; rank < size; ++rank) {
    MPI_Irecv(nullptr, 0, MPI_BYTE, rank, 0, guard_comm, &requests.emplace_back());
    MPI_Isend(nullptr, 0, MPI_BYTE, rank, 0, guard_comm, &requests.emplace_back());
  }
  for (MPI_Request& request : requests) await_mpi(request, forever);
}

// MPICH 4.0 stops answering once its own connections are closed, which strands a peer that is still
// closing its end. So no rank may be able to finish before all have begun: each needs an answer
// from every other, and none gives one during the final pause.
int quiesce(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  constexpr Duration pause = 100ms;
  greet_everyone();
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(guard_comm, &barrier);
  await_mpi(barrier, forever);
  for (const Instant until = Clock::now() + pause; Clock::now() < until;) {
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, guard_comm, &found, MPI_STATUS_IGNORE);
    std::this_thread::sleep_for(100us);
  }
  MPI_Comm_free(&guard_comm);
  std::this_thread::sleep_for(pause);
  return MPI_SUCCESS;
}

}  // namespace

void end_mpi() {
  if (mpi_has_ended()) return;
  if (!finalize_can_hang) return check_mpi(MPI_Finalize(), "MPI_Finalize");

  // MPICH lets any thread finalize it, so this uses a thread that can be abandoned if it hangs.
  std::packaged_task<int()> finalize(MPI_Finalize);
  std::future<int> code = finalize.get_future();
  std::thread thread(std::move(finalize));
  const auto ends_within = [&](Duration most) {
    return code.wait_for(most) == std::future_status::ready;
  };
  if (Deadline(finalize_limit).in_slices(ends_within)) {
    thread.join();
    return check_mpi(code.get(), "MPI_Finalize");
  }
  thread.detach();
  warn("MPI_Finalize has hung, as MPICH 4.0 can; going on without it");
}

void guard_mpi_finalize(Duration timeout) {
  if (!finalize_can_hang || guard_comm != MPI_COMM_NULL) return;
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(MPI_COMM_WORLD, &guard_comm, &request), "MPI_Comm_idup");
  if (!await_mpi(request, timeout)) fail(FERRY_ERR_TIMEOUT, "MPI_Comm_idup did not finish");
  // MPI_Finalize deletes the attributes of MPI_COMM_SELF before it does anything else.
  int key = MPI_KEYVAL_INVALID;
  check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, quiesce, &key, nullptr),
            "MPI_Comm_create_keyval");
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_free_keyval(&key);
}

}  // namespace ferry
