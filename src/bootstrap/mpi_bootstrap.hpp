#pragma once

#include <mpi.h>

#include "bootstrap/bootstrap.hpp"

namespace ferry {

// Works on the program's own communicator, because duplicating it would run the program's attribute
// callbacks. It makes only collective calls, which cannot match the program's messages.
class MpiBootstrap final : public Bootstrap {
 public:
  explicit MpiBootstrap(MPI_Comm comm);

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::vector<std::string> all_gather(std::string_view mine, Duration timeout) override;

  void await_everyone(Duration timeout) const;
  // Collective. The caller frees it.
  MPI_Comm duplicate(Duration timeout) const;

 private:
  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace ferry
