// The ways to start, and what a program may ask about them.
#include <ferry/mpi.h>

#include "api/start/lifecycle.hpp"
#include "api/store/store_handle.hpp"
#include "bootstrap/mpi_library.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

template <typename Way>
ferry_status starting(const char* function, const ferry_options* options, ferry_comm* world,
                      Way way) {
  return guarded(function, [&] {
    Start start(options, world);
    way(start);
  });
}

Launcher launcher_in_effect() {
  return mpi_has_started() && !mpi_has_ended() ? Launcher::mpi : detect_launcher();
}

const char* method_of(Launcher launcher) {
  switch (launcher) {
    case Launcher::mpi: return "mpi";
    case Launcher::torchrun: return "torchrun";
    case Launcher::env: return "env";
    case Launcher::none: break;
  }
  return "alone";
}

void start_as_launched(Start& start) {
  const Launcher launcher = launcher_in_effect();
  if (launcher == Launcher::mpi) return start.on_mpi_world();
  if (launcher == Launcher::none) {
    warn_if_not_meant_to_be_alone();
    return start.alone();
  }
  const TcpAddress address = master_address();
  start.at(StoreEndpoint::at(address, complete({})), method_of(launcher));
}

// An MPI launcher tells no address, but MPI itself can stand in for the coordinator.
void start_without_coordinator(Start& start, const PartialIdentity& given) {
  if (!launched_by_mpi()) {
    fail(FERRY_ERR_INVALID, "address is NULL, and neither JAX_COORDINATOR_ADDRESS, MASTER_ADDR ",
         "and MASTER_PORT, a Slurm step nor an MPI launcher can take its place");
  }
  if (given.rank || given.size) {
    const Identity wanted = complete(given);
    const Identity launched = complete({});
    if (wanted.rank != launched.rank || wanted.size != launched.size) {
      fail(FERRY_ERR_INVALID, "address is NULL, which leaves the start to MPI, where this is rank ",
           launched.rank, " of ", launched.size, " and not ", wanted.rank, " of ", wanted.size);
    }
  }
  start.on_mpi_world();
}

}  // namespace

ferry_status ferry_init(ferry_comm* world) {
  return starting(__func__, nullptr, world, start_as_launched);
}

ferry_status ferry_init_with_options(const ferry_options* options, ferry_comm* world) {
  return starting(__func__, options, world, start_as_launched);
}

ferry_status ferry_init_mpi_handle(int mpi_comm, const ferry_options* options, ferry_comm* world) {
  return starting("ferry_init_mpi", options, world, [&](Start& start) {
    if (!mpi_is_running()) fail(FERRY_ERR_INVALID, "mpi_comm cannot be used before MPI_Init");
    start.on_mpi(MPI_Comm_f2c(mpi_comm));
  });
}

ferry_status ferry_init_url(const char* url, int rank, int size, const ferry_options* options,
                            ferry_comm* world) {
  return starting(__func__, options, world, [&](Start& start) {
    Destination destination = [&] {
      const Unlocked unlocked(library.lock);
      return resolve_url(url, {given_count(rank, "rank"), given_count(size, "size")},
                         start.deadline());
    }();
    start.check_not_running();
    start.at(std::move(destination.endpoint), destination.scheme);
  });
}

ferry_status ferry_init_store(ferry_store store, int rank, int size, const ferry_options* options,
                              ferry_comm* world) {
  return starting(__func__, options, world, [&](Start& start) {
    const Identity identity = complete({given_count(rank, "rank"), given_count(size, "size")});
    start.at(StoreEndpoint::in(store_of(store), identity), "store");
  });
}

ferry_status ferry_init_coordinator(const char* address, int num_processes, int process_id,
                                    const ferry_options* options, ferry_comm* world) {
  return starting(__func__, options, world, [&](Start& start) {
    const PartialIdentity given{given_count(process_id, "process_id"),
                                given_count(num_processes, "num_processes")};
    const std::optional<TcpAddress> coordinator =
        address != nullptr ? parse_address(address, "address") : detect_coordinator();
    if (!coordinator) return start_without_coordinator(start, given);
    start.at(StoreEndpoint::at(*coordinator, complete(given)), "coordinator");
  });
}

int ferry_is_initialized(void) { return running_method() != nullptr ? 1 : 0; }

const char* ferry_transport(void) { return running_transport(); }

const char* ferry_start_method(void) {
  const char* method = running_method();
  return method != nullptr ? method : method_of(launcher_in_effect());
}

int ferry_is_torchelastic_launched(void) { return launched_by_torchelastic() ? 1 : 0; }

ferry_status ferry_store_open_default(ferry_store* store) {
  StoreInvitation invitation;
  const ferry_status status = with_runtime(__func__, [&](Runtime&) {
    required(store, "store") = nullptr;
    invitation = running_job().default_store.invitation();
  });
  if (status != FERRY_OK) return status;
  return without_lock(__func__, [&] {
    *store = new_store_handle(std::make_shared<OpenStore>(
        invitation.accept(), default_store_timeout, invitation.address.port));
  });
}
