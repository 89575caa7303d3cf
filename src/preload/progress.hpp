// An MPI advances the program's messages in every call, so a call that Ferry serves has to as well.
#pragma once

#include <mpi.h>

#include <atomic>

namespace ferry::preload {

// Whether the program has ever left MPI with work to do: a request, or a window.
extern std::atomic<bool> mpi_is_in_use;
// While this is set, the thread's calls of MPI are Ferry's own.
extern thread_local bool is_inside_call;

// `quiet` carries no messages.
void probe_on(MPI_Comm quiet);
void start_advancing_mpi();
// Ferry's progress hook.
void probe_mpi(void* context);
void note_posting();
void advance_mpi();

// Without this, a rank that comes last to every collective would never wait, and never advance MPI.
[[gnu::always_inline]] inline void advance_mpi_if_in_use() {
  if (mpi_is_in_use.load(std::memory_order_relaxed)) advance_mpi();
}

}  // namespace ferry::preload
