// A communicator of Ferry's and one of MPI's behind the same calls, so that a case is written once.
#pragma once

#include <mpi.h>

#include "bench.hpp"

namespace scaling {

class FerryComm {
 public:
  using Request = ferry_request;
  static constexpr int any_source = FERRY_ANY_SOURCE;
  static constexpr int any_tag = FERRY_ANY_TAG;

  FerryComm() { must(ferry_comm_dup(world, &comm_)); }
  ~FerryComm() { must(ferry_comm_destroy(comm_)); }
  FerryComm(const FerryComm&) = delete;
  FerryComm& operator=(const FerryComm&) = delete;

  // Both block if `request` is null.
  void send(const int64_t* data, size_t count, int tag, Request* request = nullptr) const {
    must(ferry_isend(comm_, data, count, FERRY_INT64, peer, tag, request));
  }
  void receive(int64_t* data, size_t count, int source, int tag, Request* request = nullptr) const {
    must(ferry_irecv(comm_, data, count, FERRY_INT64, source, tag, nullptr, request));
  }
  void barrier() const { must(ferry_barrier(comm_, nullptr)); }

  static void wait_all(std::vector<Request>& requests) {
    must(ferry_wait_all(requests.data(), requests.size()));
  }
  static size_t wait_any(std::vector<Request>& requests) {
    size_t index = 0;
    must(ferry_wait_any(requests.data(), requests.size(), &index));
    return index;
  }

 private:
  ferry_comm comm_ = nullptr;
};

// MPI ends the job on any error.
class MpiComm {
 public:
  using Request = MPI_Request;
  static constexpr int any_source = MPI_ANY_SOURCE;
  static constexpr int any_tag = MPI_ANY_TAG;

  MpiComm() { MPI_Comm_dup(MPI_COMM_WORLD, &comm_); }
  ~MpiComm() { MPI_Comm_free(&comm_); }
  MpiComm(const MpiComm&) = delete;
  MpiComm& operator=(const MpiComm&) = delete;

  void send(const int64_t* data, size_t count, int tag, Request* request = nullptr) const {
    if (request != nullptr) {
      MPI_Isend(data, static_cast<int>(count), MPI_INT64_T, peer, tag, comm_, request);
    } else {
      MPI_Send(data, static_cast<int>(count), MPI_INT64_T, peer, tag, comm_);
    }
  }
  void receive(int64_t* data, size_t count, int source, int tag, Request* request = nullptr) const {
    if (request != nullptr) {
      MPI_Irecv(data, static_cast<int>(count), MPI_INT64_T, source, tag, comm_, request);
    } else {
      MPI_Recv(data, static_cast<int>(count), MPI_INT64_T, source, tag, comm_, MPI_STATUS_IGNORE);
    }
  }
  void barrier() const { MPI_Barrier(comm_); }

  static void wait_all(std::vector<Request>& requests) {
    for (Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  static size_t wait_any(std::vector<Request>& requests) {
    int index = 0;
    MPI_Waitany(static_cast<int>(requests.size()), requests.data(), &index, MPI_STATUS_IGNORE);
    return static_cast<size_t>(index);
  }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

// The fixed work of the idle/ cases. They use tag 0.
template <typename Comm>
double time_round_trips(const Comm& comm) {
  return seconds_of([&] {
    for (int64_t trip = 0; trip < 1000; ++trip) {
      const int64_t mine = 2 * trip + rank;
      int64_t theirs = -1;
      if (rank == 0) comm.send(&mine, 1, 0);
      comm.receive(&theirs, 1, peer, 0);
      if (rank == 1) comm.send(&mine, 1, 0);
      require(theirs == 2 * trip + peer, "a round trip brought a wrong value");
    }
  });
}

}  // namespace scaling
