// What a running Ferry has beside its Runtime, and the steps that every way to start shares.
#pragma once

#include <ferry/start.h>
#include <mpi.h>

#include "api/entry.hpp"
#include "bootstrap/default_store.hpp"
#include "bootstrap/phases.hpp"
#include "bootstrap/rendezvous.hpp"
#include "training/preempt.hpp"

namespace ferry::api {

struct Job {
  std::unique_ptr<Rendezvous> rendezvous;  // on the rank that serves it
  DefaultStore default_store;
  std::shared_ptr<Preemption> preemption;
};

// Needs the lock and a runtime.
Job& running_job();

// These two need no lock, and are null unless Ferry is running.
const char* running_method();
const char* running_transport();

// Tells the round whether this process has been in one before.
void meet(Rendezvous& rendezvous, const Deadline& deadline);

// One attempt to start. It needs the lock, and `method` must last as long as the process.
class Start {
 public:
  Start(const ferry_options* options, ferry_comm* world);

  // For the ranks to arrive at a store.
  const Deadline& deadline() const { return deadline_; }
  void check_not_running() const;

  void alone();
  // Starts MPI unless the program has.
  void on_mpi_world();
  void on_mpi(MPI_Comm comm);
  void at(StoreEndpoint endpoint, const char* method);

 private:
  std::unique_ptr<Runtime> new_runtime(Bootstrap& bootstrap);
  void finish(std::unique_ptr<Runtime> runtime, const char* method);

  HeldFloatEnvironment float_environment_;  // MPI, UCX and hwloc may use long double too
  ferry_comm& world_;
  std::unique_ptr<Job> job_ = std::make_unique<Job>();
  Phases phases_;
  StartOptions options_;
  std::optional<Duration> arrival_limit_;
  Deadline deadline_{0s};
};

// ---- schemes.cpp. Needs no lock, and must not hold it: a scheme's handler may call Ferry.
struct Destination {
  StoreEndpoint endpoint;
  const char* scheme;
};
Destination resolve_url(const char* url, const PartialIdentity& given, const Deadline& deadline);

// FERRY_DETECT leaves a gap.
std::optional<int> given_count(int count, const char* name);

}  // namespace ferry::api
