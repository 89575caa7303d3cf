// The MPI functions that libferry_mpi.so defines, and what its front and its core know of each
// other.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// X(C name, Fortran name, number of arguments). MPI 4 has a form with large counts of those that
// are COUNTED.
// clang-format off
#define FERRY_SERVED(X) \
  X(Barrier, barrier, 1) X(Comm_free, comm_free, 1) X(Comm_disconnect, comm_disconnect, 1)
#define FERRY_SERVED_COUNTED(X) \
  X(Bcast, bcast, 5) X(Scatter, scatter, 8) X(Scatterv, scatterv, 9) X(Gather, gather, 8) \
  X(Gatherv, gatherv, 9) X(Allgather, allgather, 7) X(Allgatherv, allgatherv, 8) \
  X(Alltoall, alltoall, 7) X(Alltoallv, alltoallv, 9) X(Alltoallw, alltoallw, 9) \
  X(Reduce, reduce, 7) X(Allreduce, allreduce, 6) X(Reduce_scatter, reduce_scatter, 6) \
  X(Reduce_scatter_block, reduce_scatter_block, 6) X(Scan, scan, 6) X(Exscan, exscan, 6) \
  X(Neighbor_allgather, neighbor_allgather, 7) X(Neighbor_allgatherv, neighbor_allgatherv, 8) \
  X(Neighbor_alltoall, neighbor_alltoall, 7) X(Neighbor_alltoallv, neighbor_alltoallv, 9) \
  X(Neighbor_alltoallw, neighbor_alltoallw, 9)

// X(C name, traits, number of arguments), of calls that MPI always makes itself.
#define FERRY_WATCHED(X) \
  X(Probe, 0, 4) X(Iprobe, 0, 5) X(Wait, 0, 2) X(Waitall, 0, 3) X(Waitany, 0, 4) X(Waitsome, 0, 5) \
  X(Test, 0, 3) X(Testall, 0, 4) X(Testany, 0, 5) X(Testsome, 0, 5) X(Win_fence, 0, 2) \
  X(Start, posts, 1) X(Startall, posts, 2) X(Ibarrier, posts, 2) X(Comm_idup, posts, 3) \
  X(Win_create_dynamic, posts, 3)
#define FERRY_WATCHED_COUNTED(X) \
  X(Send, sends, 6) X(Ssend, sends, 6) X(Rsend, sends, 6) X(Bsend, sends | posts, 6) X(Recv, 0, 7) \
  X(Sendrecv, sends, 12) X(Sendrecv_replace, sends, 9) X(Isend, sends | posts, 7) \
  X(Issend, sends | posts, 7) X(Irsend, sends | posts, 7) X(Ibsend, sends | posts, 7) \
  X(Irecv, posts, 7) X(Imrecv, posts, 5) X(Ibcast, posts, 6) X(Iscatter, posts, 9) \
  X(Iscatterv, posts, 10) X(Igather, posts, 9) X(Igatherv, posts, 10) X(Iallgather, posts, 8) \
  X(Iallgatherv, posts, 9) X(Ialltoall, posts, 8) X(Ialltoallv, posts, 10) X(Ialltoallw, posts, 10) \
  X(Ireduce, posts, 8) X(Iallreduce, posts, 7) X(Ireduce_scatter, posts, 7) \
  X(Ireduce_scatter_block, posts, 7) X(Iscan, posts, 7) X(Iexscan, posts, 7) \
  X(Ineighbor_allgather, posts, 8) X(Ineighbor_allgatherv, posts, 9) X(Ineighbor_alltoall, posts, 8) \
  X(Ineighbor_alltoallv, posts, 10) X(Ineighbor_alltoallw, posts, 10) X(Win_create, posts, 6) \
  X(Win_allocate, posts, 6) X(Win_allocate_shared, posts, 6)
#define FERRY_FUNCTIONS(X) \
  FERRY_SERVED(X) FERRY_SERVED_COUNTED(X) FERRY_WATCHED(X) FERRY_WATCHED_COUNTED(X) \
  X(Init, 0, 2) X(Init_thread, 0, 4) X(Finalize, 0, 0)
// clang-format on

namespace ferry::preload {

enum Trait : unsigned {
  posts = 1,  // MPI may have work to do once it has returned
  sends = 2,  // its second and third arguments are the count and type of what it sends
};

#define FERRY_ENUMERATOR(name, ...) name,
#define FERRY_NAME(name, ...) #name,
// NOLINTNEXTLINE(readability-identifier-naming)
enum class MpiFunction : uint8_t { FERRY_FUNCTIONS(FERRY_ENUMERATOR) none };
inline constexpr std::array function_names = {FERRY_FUNCTIONS(FERRY_NAME)};
#undef FERRY_ENUMERATOR
#undef FERRY_NAME

// Without "MPI_".
constexpr const char* name_of(MpiFunction function) {
  return function_names[static_cast<size_t>(function)];
}

enum class Counts : bool { usual, large };

template <typename Value>
class ByFunction {
 public:
  Value& operator()(MpiFunction function, Counts counts = Counts::usual) {
    return values_[static_cast<size_t>(function)][static_cast<size_t>(counts)];
  }

 private:
  std::array<std::array<Value, 2>, function_names.size()> values_{};
};

// Any argument of an MPI function, whichever MPI it is: all are integers or pointers.
using Word = uintptr_t;

struct Core {
  ByFunction<void*> served;  // with the signature of MPI's own
  void (*note_posting)() = nullptr;
  void (*before_finalize)() = nullptr;
  // Both are null unless there is to be a report. The second takes what the first gave before the
  // call, and the bytes that `count` and `type` describe unless `count` is 0.
  int64_t (*read_clock)() = nullptr;
  void (*record)(MpiFunction function, int64_t start, int64_t count, Word type) = nullptr;
};

// The core's one export. Collective over MPI_COMM_WORLD.
extern "C" [[gnu::visibility("default")]] Core* ferry_preload_start();

}  // namespace ferry::preload
