#include "preload/idle_mirrors.hpp"

#include "preload/errors.hpp"

namespace ferry::preload {

// Until a mirror is destroyed, a rank that still waits on it is not told that this one has left.
void IdleMirrors::keep(std::unique_ptr<Mirror> mirror) {
  constexpr size_t most_kept = 8;
  constexpr size_t freed_before_keeping = 16;
  if (!mirror || !mirror->is_reusable || ferry_comm_status(mirror->comm) != FERRY_OK) return;
  mirror->neighbours.reset();
  const std::lock_guard hold(mutex_);
  if (++freed_ <= freed_before_keeping) return;
  if (idle_.size() == most_kept) idle_.erase(idle_.begin());
  idle_.push_back(std::move(mirror));
}

std::unique_ptr<Mirror> IdleMirrors::take(MPI_Group members) {
  const std::lock_guard hold(mutex_);
  for (auto idle = idle_.end(); idle != idle_.begin();) {
    int likeness = MPI_UNEQUAL;
    PMPI_Group_compare(members, (*--idle)->members.get(), &likeness);
    if (likeness != MPI_IDENT) continue;
    std::unique_ptr<Mirror> found = std::move(*idle);
    idle_.erase(idle);
    return found;
  }
  return nullptr;
}

int64_t IdleMirrors::agree(MPI_Comm comm, std::unique_ptr<Mirror>& own) {
  const int64_t id = own ? own->id : 0;
  // A rank that has made an extra call has left a message behind.
  const int64_t calls = own ? own->calls : 0;
  std::array<int64_t, 5> highest = {id, -id, calls, -calls,
                                    int64_t{world_rank()} << 32 | ++agreements_};
  PMPI_Allreduce(MPI_IN_PLACE, highest.data(), highest.size(), MPI_INT64_T, MPI_MAX, comm);
  if (highest[0] != -highest[1] || highest[2] != -highest[3]) own.reset();
  return highest[4];
}

}  // namespace ferry::preload
