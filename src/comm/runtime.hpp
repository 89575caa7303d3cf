// Everything between ferry_init and ferry_finalize. Every call needs the lock.
#pragma once

#include <memory>
#include <optional>

#include "bootstrap/bootstrap.hpp"
#include "comm/communicator.hpp"
#include "comm/placer.hpp"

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
  // ---- start_up.cpp
  // Collective, in two rounds whatever the number of ranks. Fails on all if it fails on any.
  Runtime(Lock& lock, Bootstrap& bootstrap, const StartOptions& options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // ---- runtime.cpp
  // Collective. Afterwards only the destructor may be called.
  struct Departure {
    bool all_present = false;  // every rank is here, so MPI_Finalize will not hang
    Failure failure;           // that the application has not heard of yet
  };
  Departure shut_down();

  Engine& engine() { return *engine_; }
  const Roster& roster() const { return *roster_; }
  Placer& placer() { return *placer_; }
  bool runs_over_mpi() const { return network_->path() == FERRY_PATH_MPI; }
  const Settings& settings() const { return settings_; }

  Communicator& world() { return *world_; }
  // Fails when any rank is lost.
  Communicator& inner_world() { return *inner_world_; }
  // Null unless `id` is the context of one of the application's communicators.
  [[gnu::always_inline]] Communicator* find(uint32_t id) {
    const uint32_t slot = Context::slot_of(id);
    Communicator* found = slot < communicators_.size() ? communicators_[slot].get() : nullptr;
    return found != nullptr && found->context().id == id ? found : nullptr;
  }
  void destroy(Communicator& communicator);
  // As Channel::uses.
  bool uses(Bytes memory);

  // ---- split.cpp
  enum class Way : int64_t { split, dup, subgroup, blocks };
  struct Wish {
    Way way;
    int color;
    int key;
    uint64_t members_digest = 0;  // if not 0, of the ranks that this one expects in its group
  };
  // Collective over `parent`. Null for FERRY_NO_COLOR.
  Communicator* split(Communicator& parent, const Wish& wish);

  // ---- recovery.cpp
  void abort(Communicator& communicator, std::string_view reason);
  // Collective over the members of `parent` that still live.
  Communicator& shrink(Communicator& parent);

  // ---- group.cpp
  // Collective over the ranks of `group`, through which they agree. Lets go of `lock` meanwhile.
  Communicator& join_group(Bootstrap& group, Lock& lock);

 private:
  std::string prepare(const StartOptions& options);
  std::string connect(Lock& lock, Bootstrap& bootstrap, const StartOptions& options);
  void meet(std::vector<std::string> addresses);
  void place();
  std::unique_ptr<Communicator> new_communicator();
  std::unique_ptr<Communicator> new_world(const char* name);
  Communicator& adopt_child(std::unique_ptr<Communicator> child, Communicator& parent,
                            std::string name, std::vector<Member> members);
  Communicator& adopt(std::unique_ptr<Communicator> communicator);
  bool meet_for_the_last_time(bool missed_a_rank);
  bool wind_up(Communicator& communicator, Duration limit);

  Settings settings_ = default_settings();
  Tuning tuning_;
  uint64_t token_ = 0;  // neighbours read it to prove that they can copy from this process
  std::optional<Doorbell> doorbell_;
  std::optional<Roster> roster_;
  std::optional<Placer> placer_;
  std::optional<ShmLink> shm_;
  Gpus gpus_;
  std::unique_ptr<Network> network_;
  std::optional<Exchange> exchange_;
  std::optional<Engine> engine_;
  std::vector<std::unique_ptr<Communicator>> communicators_;  // by their context's slot
  std::unique_ptr<Communicator> inner_world_;                 // for the library's own calls
  Communicator* world_ = nullptr;
  uint64_t groups_joined_ = 0;  // numbers their names
  struct {
    bool mine, anyones;
  } votes_{};  // here, because a failed vote may go on until the network closes
};

// "world/3", kept short.
std::string child_name(const std::string& parent, const std::string& suffix);
uint64_t digest_of_ranks(std::span<const int> ascending_ranks);

}  // namespace ferry
