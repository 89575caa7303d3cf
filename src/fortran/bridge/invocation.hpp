// A call that moves data on a communicator.
#pragma once

#include "packed_sections.hpp"

namespace ferry::fortran {

struct Invocation {
  const char* function;
  ferry_comm comm;
  ferry_request* request;
  int* ierr;

  // `post` makes the C call, and gives its status.
  template <typename Post>
  void run(Post post) const {
    if (request != nullptr) *request = nullptr;
    guarded(function, ierr, [&] {
      PackedSections packing(comm);
      packing.posted(post(packing), request);
    });
  }

  size_t size() const {
    const int ranks = ferry_size(comm);
    if (ranks < 0) refuse("comm is not a communicator, or has been destroyed");
    return static_cast<size_t>(ranks);
  }

  bool is_root(int root) const { return ferry_rank(comm) == root; }
};

}  // namespace ferry::fortran
