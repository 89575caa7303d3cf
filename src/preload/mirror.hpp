// The Ferry communicator that stands for an MPI communicator, made at its first collective.
#pragma once

#include <ferry/interop.h>
#include <mpi.h>

#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "preload/batch.hpp"
#include "preload/handle_table.hpp"
#include "preload/lateness.hpp"
#include "preload/pack_buffer.hpp"
#include "preload/user_operator.hpp"

namespace ferry::preload {

// Of a communicator with a topology, in the order of a neighbourhood collective's blocks.
struct Neighbours {
  std::vector<Batch::Partner> sources, destinations;
};

class Group {
 public:
  explicit Group(MPI_Comm comm) { PMPI_Comm_group(comm, &handle_); }
  Group(Group&& other) noexcept : handle_(std::exchange(other.handle_, MPI_GROUP_NULL)) {}
  ~Group() {
    if (handle_ != MPI_GROUP_NULL) PMPI_Group_free(&handle_);
  }
  MPI_Group get() const { return handle_; }

 private:
  MPI_Group handle_ = MPI_GROUP_NULL;
};

// Whether any rank has MPI_THREAD_MULTIPLE.
inline bool job_has_threads = false;

// MPI allows one blocking collective at a time on a communicator, but on one of a single rank it
// does not mind more.
class Mirror {
 public:
  Mirror(ferry_comm own, Group group);
  ~Mirror();
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  // Returns whether this rank is the root.
  bool check_root(int root) const {
    if (static_cast<size_t>(root) >= size) [[unlikely]]
      refuse_root(root);
    return static_cast<size_t>(root) == rank;
  }

  // Takes the status of a collective on comm.
  void conclude(ferry_status status) {
    if (status != FERRY_OK) [[unlikely]]
      fail(status);
  }

  // For a collective that on one rank is a copy of that many bytes.
  template <typename Collective>
  [[gnu::always_inline]] void run(void* target, const void* source, size_t bytes,
                                  Collective collective) {
    if (size > 1 || ferry_cuda_is_loaded() != 0) [[likely]]
      return conclude(collective());
    if (bytes > 0 && target != source) std::memcpy(target, source, bytes);
  }

  ferry_comm comm;
  size_t rank;
  size_t size;
  bool may_be_shared = size == 1 && job_has_threads;
  std::recursive_mutex turn;  // if it may
  Group members;
  int64_t id = 0;     // among the mirrors of those ranks
  int64_t calls = 0;  // that have involved other ranks
  bool is_reusable = false;
  const char* departure = nullptr;  // from MPI's standard, by the call in progress
  PackBuffer input, output;
  Scratch unconverted;
  Batch batch;
  std::optional<Neighbours> neighbours;
  UserOperator user_operator;
  Lateness lateness;

 private:
  [[noreturn, gnu::cold]] void refuse_root(int root) const;
  [[noreturn, gnu::cold]] void fail(ferry_status status);

  // The scratch of the call that failed. It is kept because a peer may still reach it.
  std::unique_ptr<std::pair<Scratch, Scratch>> exposed_;
};

// Null for a communicator that is left to MPI.
extern constinit HandleTable<MPI_Comm, std::unique_ptr<Mirror>> mirrors;

// Choosing a mirror to use again is a blocking call of MPI's, which no deadline could end.
void start_mirroring(ferry_comm world, bool has_deadline);
void stop_mirroring();
// `end` is MPI's own Comm_free or Comm_disconnect.
int end_comm(MPI_Comm* comm, int (*end)(MPI_Comm*));

// For a communicator that is not in `mirrors`. Collective, and null on every rank or on none.
[[gnu::cold]] Mirror* make_mirror(MPI_Comm comm);

}  // namespace ferry::preload
