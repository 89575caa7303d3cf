// What launchers tell a process through its environment. An empty variable counts as missing.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "store/store.hpp"

namespace ferry {

struct Identity {
  int rank = 0;
  int size = 0;
};

// The parts of an Identity that the caller has given.
struct PartialIdentity {
  std::optional<int> rank;
  std::optional<int> size;
};

// Fills the gaps from the environment. INVALID if one remains, or the rank is not below the size.
Identity complete(const PartialIdentity& given);

enum class Launcher { none, mpi, torchrun, env };

// The launcher that plain ferry_init uses, unless the program has started MPI.
Launcher detect_launcher();
bool launched_by_mpi();
bool launched_by_torchelastic();
// Such as "4 ranks (PMI_SIZE)", if the innermost launcher has started more than this process.
std::optional<std::string> several_launched();
// Warns if the environment suggests that there are other ranks, but not how to find them.
void warn_if_not_meant_to_be_alone();

// The ids that distinguish one job from another, each as "NAME=value" or empty.
struct JobMarks {
  std::string launch;  // of a launcher that has started the whole job, so all ranks have it
  // From a launcher that reports no size, and so may have started only a part of the job.
  std::string task_set;
  std::string allocation;  // the batch system's job, used if `launch` is empty

  static JobMarks of_this_process(Identity identity);
  // The marks that differ, this job's first, if they show that `other` is another job.
  std::optional<std::array<std::string, 2>> conflict_with(const JobMarks& other) const;
};

// MASTER_ADDR and MASTER_PORT. INVALID if one is missing.
TcpAddress master_address();
// Where process 0 of this job should serve, if any launcher tells.
std::optional<TcpAddress> detect_coordinator();
// The run's id, if torchrun's agent is the one that serves at `address`.
std::optional<std::string> agent_run_at(const TcpAddress& address);

}  // namespace ferry
