#include "bootstrap/mpi_bootstrap.hpp"

#include <climits>
#include <memory>

#include "bootstrap/mpi_library.hpp"

namespace ferry {
namespace {

// MPI cannot withdraw a collective, so after a timeout its buffers are left to it for good.
template <typename Buffers>
void await(MPI_Request& request, Duration timeout, std::unique_ptr<Buffers>& buffers) {
  if (await_mpi(request, timeout)) return;
  [[maybe_unused]] const Buffers* abandoned = buffers.release();
  fail(FERRY_ERR_TIMEOUT, "not every rank called ferry_init within ", to_seconds(timeout), " s");
}

MPI_Comm duplicate_of(MPI_Comm comm, Duration timeout) {
  auto duplicate = std::make_unique<MPI_Comm>();
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(comm, duplicate.get(), &request), "MPI_Comm_idup");
  await(request, timeout, duplicate);
  MPI_Comm_set_errhandler(*duplicate, MPI_ERRORS_RETURN);
  return *duplicate;
}

}  // namespace

MpiBootstrap::MpiBootstrap(MPI_Comm comm, Duration timeout) {
  if (comm == MPI_COMM_NULL) fail(FERRY_ERR_INVALID, "mpi_comm is MPI_COMM_NULL");
  int is_inter = 0;
  check_mpi(MPI_Comm_test_inter(comm, &is_inter), "MPI_Comm_test_inter");
  if (is_inter != 0) fail(FERRY_ERR_INVALID, "mpi_comm is an intercommunicator");

  comm_ = duplicate_of(comm, timeout);
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
}

MpiBootstrap::~MpiBootstrap() { MPI_Comm_free(&comm_); }

MPI_Comm MpiBootstrap::duplicate(Duration timeout) const { return duplicate_of(comm_, timeout); }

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
