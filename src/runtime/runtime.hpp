// What a rank sets up in ferry_init, below its communicators.
#pragma once

#include "bootstrap/bootstrap.hpp"
#include "engine/engine.hpp"
#include "runtime/placer.hpp"

namespace ferry {

class DefaultStore;
class Phases;

struct StartOptions {
  std::optional<Duration> timeout;
  ProgressHook hook;
  Failure failure;  // of this rank's own checks, which all must hear of
  DefaultStore* default_store = nullptr;
  Phases* phases = nullptr;
};

class Runtime {
 public:
  // Collective, in two rounds whatever the number of ranks. Fails on all if it fails on any. The
  // caller holds the lock, and nothing is polled until it lets go.
  Runtime(Lock& lock, Bootstrap& bootstrap, const StartOptions& options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // Sends what is left, for that long at most. Afterwards only the destructor may be called.
  void close(Duration limit) { network_->close(Clock::now() + limit); }

  Engine& engine() { return *engine_; }
  const Roster& roster() const { return *roster_; }
  Placer& placer() { return *placer_; }
  bool runs_over_mpi() const { return network_->path() == FERRY_PATH_MPI; }
  const Settings& settings() const { return settings_; }

 private:
  std::string prepare(const StartOptions& options);
  std::string connect(Lock& lock, Bootstrap& bootstrap, const StartOptions& options);
  void meet(std::vector<std::string> addresses);
  void place();

  Settings settings_ = default_settings();
  Tuning tuning_;
  uint64_t token_ = 0;  // neighbours read it to prove that they can copy from this process
  std::optional<Doorbell> doorbell_;
  std::optional<Roster> roster_;
  std::optional<Placer> placer_;
  std::optional<ShmLink> shm_;
  Gpus gpus_;
  std::unique_ptr<Network> network_;
  std::optional<Messenger> messenger_;
  std::optional<Engine> engine_;
};

}  // namespace ferry
