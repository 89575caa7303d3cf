#pragma once

#include <mpi.h>

#include "bootstrap/bootstrap.hpp"

namespace ferry {

// Works on a private duplicate of an MPI communicator.
class MpiBootstrap final : public Bootstrap {
 public:
  MpiBootstrap(MPI_Comm comm, Duration timeout);
  ~MpiBootstrap() override;
  MpiBootstrap(const MpiBootstrap&) = delete;
  MpiBootstrap& operator=(const MpiBootstrap&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::vector<std::string> all_gather(std::string_view mine, Duration timeout) override;

  // Collective. The caller frees it.
  MPI_Comm duplicate(Duration timeout) const;

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace ferry
