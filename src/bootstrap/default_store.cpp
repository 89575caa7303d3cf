#include "bootstrap/default_store.hpp"

#include "bootstrap/host.hpp"
#include "bootstrap/packing.hpp"
#include "bootstrap/url.hpp"

namespace ferry {
namespace {

// The server is up before any rank has its address, so this only has to allow for many ranks
// connecting at once.
constexpr Duration connecting_limit = 10s;

}  // namespace

std::shared_ptr<Store> StoreInvitation::accept() const {
  if (failure) throw Error(failure.status, failure.text);
  if (local) return local;
  try {
    return open_tcp_store(address, token, Deadline(connecting_limit));
  } catch (const Error& error) {
    fail(error.status(), "rank 0 has ended, or FERRY_STORE_HOST must name an address of it that ",
         "this rank can reach: ", error.what());
  }
}

std::string DefaultStore::serve(const Roster& roster, const Settings& settings) {
  if (roster.size() == 1) return {};
  make_room_for_clients(roster.size());
  std::string host = settings.store_host;
  try {
    if (host.empty()) host = roster.on_one_node() ? loopback_address : outward_address();
    const std::string token = random_token();
    server_ = serve_job_store({host, 0}, token, roster.size());
    TcpAddress address = server_->address();
    if (address.host == "0.0.0.0" || address.host == "::") address.host = outward_address();
    return pack_outcome({}, pack_strings({address.text(), token}));
  } catch (const Error& error) {
    if (!settings.store_host.empty()) {
      fail(FERRY_ERR_INVALID, "FERRY_STORE_HOST is \"", host, "\": ", error.what());
    }
    return pack_outcome(
        {error.status(), join("rank 0 could not serve the default store: ", error.what())});
  }
}

void DefaultStore::hear(const Roster& roster, std::string announcement) {
  if (roster.size() == 1) {
    invitation_.local = open_memory_store();
    return;
  }
  try {
    const std::vector<std::string> parts =
        unpack_strings(unpack_outcome(std::move(announcement)), 2);
    invitation_.address = parse_address(parts[0], "the default store's address");
    invitation_.token = parts[1];
  } catch (const Error&) {
    invitation_.failure = current_failure();
  }
}

}  // namespace ferry
