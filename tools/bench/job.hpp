// The ranks that run a benchmark, and their untimed communication.
#pragma once

#include <ferry.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bench {

class Queue;

struct Remark {
  int rank;
  std::string text;

  std::string with_rank() const { return "rank " + std::to_string(rank) + ": " + text; }
};

struct Placement {
  std::string cpus, gpu, nic, why;
};

// Owns MPI's and Ferry's lifetimes. Its own exchanges use MPI, so that they do not rely on the
// library under test, and yield while they wait, so that they cost no time slices. A job that
// starts through a store has no MPI, and there they use Ferry.
class Job {
 public:
  Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  void start_ferry();
  void stop_ferry();
  // Collective, so not a destructor: a rank that fails alone must abort instead.
  void finish();
  [[noreturn]] void abort(const std::string& reason) const;

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  bool leads() const { return rank_ == 0; }
  bool has_mpi() const { return has_mpi_; }
  ferry_comm world() const { return comm_; }
  // For the calls that are timed.
  ferry_comm comm() const;
  // Null while those calls block.
  const Queue* queue() const { return queue_; }
  void use_queue(const Queue* queue) { queue_ = queue; }

  // The rest are collective.
  double maximum(double value) const;
  uint64_t bitwise_or(uint64_t bits) const;
  // From the lowest rank whose text is not empty.
  Remark first_text(const std::string& text) const;
  // Runs a local step. If it throws on any rank, throws JobError on all.
  void attempt(const std::function<void()>& step) const;
  // By rank, on rank 0.
  std::vector<std::string> host_names() const;
  std::vector<Placement> placements() const;

 private:
  template <typename T>
  T combine(T value, ferry_dtype type, ferry_op op) const;
  std::vector<std::string> gather_text(const std::string& text) const;

  int rank_ = 0, ranks_ = 1;
  bool has_mpi_ = true;
  bool spans_nodes_ = false;
  ferry_comm comm_ = nullptr;
  const Queue* queue_ = nullptr;
};

[[noreturn]] void throw_ferry_error(ferry_status status);

inline void require(ferry_status status) {
  if (status != FERRY_OK) [[unlikely]] {
    throw_ferry_error(status);
  }
}

std::string mpi_version();
bool mpi_supports_cuda();

}  // namespace bench
