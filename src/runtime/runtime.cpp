// Start-up: the ranks exchange cards, open their transports, then exchange network addresses.
#include "runtime/runtime.hpp"
#include "bootstrap/default_store.hpp"
#include "bootstrap/mpi_bootstrap.hpp"
#include "bootstrap/mpi_library.hpp"
#include "bootstrap/packing.hpp"
#include "bootstrap/phases.hpp"
#include "runtime/fabric.hpp"
#include "runtime/tuning.hpp"
#include "transport/mpi/mpi_network.hpp"
#include "transport/ucx/ucx_network.hpp"

namespace ferry {
namespace {

// The node's ranks have just met, so the first of them is not far behind.
constexpr Duration sharing_limit = 60s;

bool is_mpi(const Bootstrap& bootstrap) {
  return dynamic_cast<const MpiBootstrap*>(&bootstrap) != nullptr;
}

void check_transport_suits(const Bootstrap& bootstrap, const Settings& settings) {
  if (settings.transport == TransportChoice::mpi && !is_mpi(bootstrap)) {
    fail(FERRY_ERR_INVALID, "FERRY_TRANSPORT is mpi, but this start does not go through MPI: ",
         "unset it, use an MPI launcher, or call MPI_Init and then ferry_init");
  }
}

// Whether envelopes between neighbours take Ferry's own shared memory.
bool shares_memory(const Roster& roster, const Settings& settings) {
  const bool too_many_for_ucx =
      roster.on_one_node() && roster.ranks_on_node().size() > most_ucx_neighbours;
  return settings.transport == TransportChoice::automatic ||
         (settings.transport == TransportChoice::ucx && too_many_for_ucx);
}

UcxJob ucx_job(const Roster& roster, const Settings& settings, std::string devices) {
  using enum UcxJob::Neighbours;
  const auto with_own_memory =
      settings.cuda == CudaChoice::automatic ? for_device_memory : not_at_all;
  return {roster.rank(), static_cast<size_t>(roster.size()), roster.ranks_on_node(),
          std::move(devices), shares_memory(roster, settings) ? with_own_memory : for_everything};
}

}  // namespace

Runtime::Runtime(Lock& lock, Bootstrap& bootstrap, const StartOptions& options) {
  const Duration timeout = start_up_timeout(options.timeout);
  const auto end_phase = [&](const char* name) {
    if (options.phases != nullptr) options.phases->end(name);
  };
  roster_.emplace(bootstrap.rank(), bootstrap.together(timeout, [&] {
    std::string card = prepare(options);
    check_transport_suits(bootstrap, settings_);
    end_phase("topology");
    return card;
  }));
  end_phase("first exchange");

  // The default store's address travels with rank 0's own.
  DefaultStore* const store = options.default_store;
  std::vector<std::string> addresses = bootstrap.together(timeout, [&] {
    std::string address = connect(lock, bootstrap, options);
    if (store != nullptr && roster_->rank() == 0) {
      address = pack_strings({address, store->serve(*roster_, settings_)});
    }
    end_phase("transports");
    return address;
  });
  if (store != nullptr) {
    std::vector<std::string> parts = unpack_strings(addresses[0], 2);
    addresses[0] = std::move(parts[0]);
    store->hear(*roster_, std::move(parts[1]));
  }
  meet(std::move(addresses));
  end_phase("second exchange");
  if (roster_->rank() == 0) {
    for (const std::string& warning : unknown_setting_warnings()) warn(warning);
  }
}

// Gives this rank's card.
std::string Runtime::prepare(const StartOptions& options) {
  if (options.failure) throw Error(options.failure.status, options.failure.text);
  settings_ = read_settings();
  settings_.timeout = options.timeout.value_or(settings_.timeout);
  follow_debug_setting(settings_.debug);
  tuning_ = load_tuning(settings_);
  placer_.emplace(settings_);

  Card card = Card::of_this_process(settings_);
  token_ = card.facts.token;
  card.facts.token_address = reinterpret_cast<uint64_t>(&token_);
  describe_own_fabric(card.facts, settings_);
  card.facts.locality = placer_->locality();
  card.placement_claim = placer_->claim();
  doorbell_.emplace(token_);
  return card.encode();
}

// Gives this rank's network address. The steps that other ranks take part in come first, so that a
// failure of this rank's own leaves none of them waiting.
std::string Runtime::connect(Lock& lock, Bootstrap& bootstrap, const StartOptions& options) {
  const bool over_mpi = needs_mpi(*roster_, settings_);
  if (over_mpi) {
    if (!is_mpi(bootstrap))
      fail(FERRY_ERR_SYSTEM, no_fabric_for_ucx,
           ", and this start does not go through MPI; see UCX_TLS");
    network_ = open_mpi_network(dynamic_cast<MpiBootstrap&>(bootstrap).duplicate(sharing_limit));
  }
  // Even without neighbours, a rank's messages to itself take its own ring.
  const bool shares = shares_memory(*roster_, settings_);
  shm_.emplace(*roster_, shares ? roster_->ranks_on_node() : std::vector{roster_->rank()},
               std::move(*doorbell_), settings_, AwakeClock::now() + sharing_limit);

  place();
  std::string notice;
  if (!over_mpi) {
    Devices devices = choose_devices(*roster_, *placer_);
    if (!devices.notice.empty()) placer_->use_network_devices(devices.names);
    network_ = open_ucx_network(ucx_job(*roster_, settings_, std::move(devices.names)));
    notice = std::move(devices.notice);
    // UCX allows this as it loads its module for copies between processes. An MPI may need it.
    if (settings_.single_copy == Choice::off && !mpi_has_started()) Process::shut_out_neighbours();
  } else if (settings_.transport != TransportChoice::mpi) {
    notice = join(no_fabric_for_ucx, ", so MPI carries the bytes between them");
  }
  if (shares && settings_.transport == TransportChoice::ucx) {
    notice = join("FERRY_TRANSPORT=ucx serves up to ", most_ucx_neighbours,
                  " ranks on one node, so Ferry's own shared memory is used");
  }
  apply_tuning_to_job(tuning_, *roster_, settings_);
  messenger_.emplace(*roster_, settings_, *shm_, *network_, gpus_);
  engine_.emplace(lock, *messenger_, gpus_, tuning_, options.hook);
  // It stays out until start-up lets go of the lock.
  if (settings_.progress_thread && (!over_mpi || mpi_allows_threads())) {
    engine_->progress_thread().start();
  }
  return pack_strings({network_->address(), notice});
}

// Rank 0 repeats the first rank's notice, so that a job says it once.
void Runtime::meet(std::vector<std::string> addresses) {
  bool has_spoken = roster_->rank() != 0;
  for (size_t rank = 0; rank < addresses.size(); ++rank) {
    std::vector<std::string> parts = unpack_strings(addresses[rank], 2);
    addresses[rank] = std::move(parts[0]);
    if (!parts[1].empty() && !std::exchange(has_spoken, true))
      warn(join("rank ", rank, ": ", parts[1]));
  }
  network_->meet(roster_->rank(), std::move(addresses));
}

void Runtime::place() {
  placer_->decide(roster_->index_on_machine(), roster_->claims_on_machine());
  placer_->prefer_own_memory_node(shm_->own_region().data(), shm_->own_region().size());
}

}  // namespace ferry
