// Setting a mirror up costs more than MPI_Comm_dup. So once a program shows that it keeps making
// and freeing communicators, a few mirrors outlive theirs, for the next ones of the same ranks.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "preload/mirror.hpp"

namespace ferry::preload {

class IdleMirrors {
 public:
  // Or destroys it.
  void keep(std::unique_ptr<Mirror> mirror);

  // Null if there is none of those ranks.
  std::unique_ptr<Mirror> take(MPI_Group members);
  // Collective. Destroys `own` unless all ranks have taken the same one. Gives an id for a new
  // mirror.
  int64_t agree(MPI_Comm comm, std::unique_ptr<Mirror>& own);

  void clear() { idle_.clear(); }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Mirror>> idle_;  // the latest last
  size_t freed_ = 0;
  std::atomic<uint32_t> agreements_ = 0;
};

}  // namespace ferry::preload
