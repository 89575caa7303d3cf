#include "bootstrap/mpi_bootstrap.hpp"

#include <climits>
#include <memory>

#include "bootstrap/mpi_library.hpp"

namespace ferry {
namespace {

[[noreturn]] void give_up(Duration timeout) {
  fail(FERRY_ERR_TIMEOUT, "not every rank of the MPI communicator arrived within ",
       to_seconds(timeout), " s");
}

// MPI cannot cancel a collective, so after a timeout its buffers are leaked.
template <typename Buffers>
void await(MPI_Request& request, Duration timeout, std::unique_ptr<Buffers>& buffers) {
  if (await_mpi(request, timeout)) return;
  [[maybe_unused]] const Buffers* abandoned = buffers.release();
  give_up(timeout);
}

}  // namespace

MpiBootstrap::MpiBootstrap(MPI_Comm comm) : comm_(comm) {
  if (comm == MPI_COMM_NULL) fail(FERRY_ERR_INVALID, "mpi_comm is MPI_COMM_NULL");
  int is_inter = 0;
  check_mpi(MPI_Comm_test_inter(comm, &is_inter), "MPI_Comm_test_inter");
  if (is_inter != 0) fail(FERRY_ERR_INVALID, "mpi_comm is an intercommunicator");
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
}

void MpiBootstrap::await_everyone(Duration timeout) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Ibarrier(comm_, &request), "MPI_Ibarrier");
  if (!await_mpi(request, timeout)) give_up(timeout);
}

MPI_Comm MpiBootstrap::duplicate(Duration timeout) const {
  auto copy = std::make_unique<MPI_Comm>();
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(comm_, copy.get(), &request), "MPI_Comm_idup");
  await(request, timeout, copy);
  MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN);
  return *copy;
}

std::vector<std::string> MpiBootstrap::all_gather(std::string_view mine, Duration timeout) {
  struct Buffers {
    std::string mine, all;
    int length = 0;
    std::vector<int> lengths, starts;
  };
  auto held = std::make_unique<Buffers>();
  Buffers& buffers = *held;
  buffers.mine = mine;
  buffers.length = static_cast<int>(mine.size());
  buffers.lengths.resize(static_cast<size_t>(size_));

  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Iallgather(&buffers.length, 1, MPI_INT, buffers.lengths.data(), 1, MPI_INT, comm_,
                           &request),
            "MPI_Iallgather");
  await(request, timeout, held);

  size_t total = 0;
  for (const int length : buffers.lengths) {
    buffers.starts.push_back(static_cast<int>(total));
    total += static_cast<size_t>(length);
  }
  if (total > INT_MAX) fail(FERRY_ERR_UNSUPPORTED, "the ranks' addresses exceed 2 GiB");
  buffers.all.resize(total);
  check_mpi(
      MPI_Iallgatherv(buffers.mine.data(), buffers.length, MPI_BYTE, buffers.all.data(),
                      buffers.lengths.data(), buffers.starts.data(), MPI_BYTE, comm_, &request),
      "MPI_Iallgatherv");
  await(request, timeout, held);

  std::vector<std::string> parts;
  for (size_t rank = 0; rank < buffers.lengths.size(); ++rank) {
    parts.emplace_back(buffers.all, buffers.starts[rank], buffers.lengths[rank]);
  }
  return parts;
}

}  // namespace ferry
