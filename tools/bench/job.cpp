#include "job.hpp"

#include <ferry/placement.h>
#include <ferry/start.h>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "../releases.hpp"
#include "errors.hpp"
#include "queue.hpp"
#include "text.hpp"

#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace bench {
namespace {

void combine_over_mpi(void* value, ferry_dtype type, ferry_op op) {
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, value, 1, type == FERRY_FLOAT64 ? MPI_DOUBLE : MPI_INT64_T,
                 op == FERRY_MAX ? MPI_MAX : MPI_BOR, MPI_COMM_WORLD, &request);
  for (int done = 0; !done;) {
    MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    if (!done) sched_yield();
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Once its traffic has crossed UCX's TCP, MPICH 4.0 can hang in MPI_Finalize unless that traffic
// has drained and every rank has stopped polling.
void let_mpi_settle() {
  constexpr std::chrono::milliseconds pause(100);
  MPI_Barrier(MPI_COMM_WORLD);
  const auto end = std::chrono::steady_clock::now() + pause;
  for (int found = 0; std::chrono::steady_clock::now() < end; sched_yield()) {
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }
  std::this_thread::sleep_for(pause);
}

}  // namespace

Job::Job() {
  const std::string_view method = ferry_start_method();
  has_mpi_ = method == "mpi" || method == "alone";
  if (!has_mpi_) {
    start_ferry();
    rank_ = ferry_rank(comm_);
    ranks_ = ferry_size(comm_);
    return;
  }
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks_);

  MPI_Comm node;
  int ranks_on_node = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node);
  MPI_Comm_size(node, &ranks_on_node);
  MPI_Comm_free(&node);
  spans_nodes_ = ranks_on_node < ranks_;
}

void Job::start_ferry() {
  if (comm_ || ferry_init(&comm_) == FERRY_OK) return;
  comm_ = nullptr;
  throw JobError(ferry_last_error());
}

ferry_comm Job::comm() const { return queue_ != nullptr ? queue_->comm() : comm_; }

void Job::stop_ferry() {
  if (comm_) require(ferry_finalize());
  comm_ = nullptr;
}

void Job::finish() {
  stop_ferry();
  if (!has_mpi_) return;
  const bool may_use_tcp = spans_nodes_ || std::getenv("UCX_TLS");
  if (bitwise_or(may_use_tcp)) let_mpi_settle();
  MPI_Finalize();
}

void Job::abort(const std::string& reason) const {
  print_note(Remark{rank_, reason}.with_rank());
  if (has_mpi_) MPI_Abort(MPI_COMM_WORLD, exit_failure);
  std::_Exit(exit_failure);
}

// For FERRY_FLOAT64 or FERRY_INT64, and FERRY_MAX or FERRY_BOR.
template <typename T>
T Job::combine(T value, ferry_dtype type, ferry_op op) const {
  if (has_mpi_) {
    combine_over_mpi(&value, type, op);
  } else {
    require(ferry_all_reduce(comm_, &value, &value, 1, type, op, nullptr));
  }
  return value;
}

double Job::maximum(double value) const { return combine(value, FERRY_FLOAT64, FERRY_MAX); }

uint64_t Job::bitwise_or(uint64_t bits) const { return combine(bits, FERRY_INT64, FERRY_BOR); }

Remark Job::first_text(const std::string& text) const {
  const int sender = -static_cast<int>(maximum(text.empty() ? -ranks_ : -rank_));
  if (sender == ranks_) return {};
  std::string shared = text;
  shared.resize(bitwise_or(rank_ == sender ? text.size() : 0));
  if (has_mpi_) {
    MPI_Bcast(shared.data(), static_cast<int>(shared.size()), MPI_CHAR, sender, MPI_COMM_WORLD);
  } else {
    require(ferry_broadcast(comm_, shared.data(), shared.size(), FERRY_BYTE, sender, nullptr));
  }
  return {sender, shared};
}

void Job::attempt(const std::function<void()>& step) const {
  std::string failure;
  try {
    step();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const Remark first = first_text(failure);
  if (!first.text.empty()) throw JobError(first.with_rank());
}

std::vector<std::string> Job::gather_text(const std::string& text) const {
  const int width = static_cast<int>(maximum(static_cast<double>(text.size()))) + 1;
  std::string own = text;
  own.resize(static_cast<size_t>(width));
  std::string all(leads() ? own.size() * static_cast<size_t>(ranks_) : 0, '\0');
  if (has_mpi_) {
    MPI_Gather(own.data(), width, MPI_CHAR, all.data(), width, MPI_CHAR, 0, MPI_COMM_WORLD);
  } else {
    require(ferry_gather(comm_, own.data(), all.data(), own.size(), FERRY_BYTE, 0, nullptr));
  }
  std::vector<std::string> texts;
  for (size_t start = 0; start < all.size(); start += own.size()) texts.emplace_back(&all[start]);
  return texts;
}

std::vector<std::string> Job::host_names() const {
  std::array<char, 256> own{};
  gethostname(own.data(), own.size() - 1);
  return gather_text(own.data());
}

std::vector<Placement> Job::placements() const {
  ferry_placement own{};
  own.size = sizeof own;
  require(ferry_get_placement(&own));
  const auto cpus = gather_text(own.cpus);
  const auto gpus = gather_text(own.gpu);
  const auto nics = gather_text(own.nic);
  const auto reasons = gather_text(own.why);
  std::vector<Placement> all(cpus.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = {cpus[i], gpus[i], nics[i], reasons[i]};
  return all;
}

void throw_ferry_error(ferry_status status) {
  throw std::runtime_error(format("%s: %s", ferry_status_name(status), ferry_last_error()));
}

std::string mpi_version() {
  const ferry_library_info mpi = tools::library_info(FERRY_LIBRARY_MPI);
  return mpi.product + (' ' + tools::release_text(mpi.runtime));
}

bool mpi_supports_cuda() {
#if defined(MPIX_GPU_SUPPORT_CUDA)
  int supported = 0;
  return MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported) == MPI_SUCCESS && supported;
#elif defined(MPIX_CUDA_AWARE_SUPPORT)
  return MPIX_Query_cuda_support();
#else
  return false;
#endif
}

}  // namespace bench
