// The Ferry communicator that stands for an MPI communicator, made at its first collective.
#pragma once

#include <ferry.h>

#include <memory>
#include <utility>

#include "preload/handle_table.hpp"
#include "preload/mpi_api.hpp"
#include "preload/pack_buffer.hpp"

namespace ferry::preload {

// MPI runs one blocking collective at a time on a communicator, so this needs no lock.
class Mirror {
 public:
  explicit Mirror(ferry_comm own);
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

  ferry_comm comm;
  size_t rank;
  size_t size;
  PackBuffer input, output;
  Scratch unconverted;

 private:
  [[noreturn, gnu::cold]] void refuse_root(int root) const;
  [[noreturn, gnu::cold]] void fail(ferry_status status);

  // The scratch of the call that failed. It is kept because a peer may still reach it.
  std::unique_ptr<std::pair<Scratch, Scratch>> exposed_;
};

// Null for a communicator that is left to MPI.
extern constinit HandleTable<MPI_Comm, std::unique_ptr<Mirror>> mirrors;

void start_mirroring(ferry_comm world);
void stop_mirroring();

[[gnu::cold]] Mirror* make_mirror(MPI_Comm comm);

// Null on every rank of comm, or on none.
[[gnu::always_inline]] inline Mirror* mirror_of(MPI_Comm comm) {
  const std::unique_ptr<Mirror>* known = mirrors.find(comm);
  return known != nullptr ? known->get() : make_mirror(comm);
}

}  // namespace ferry::preload
