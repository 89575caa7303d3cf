#include "bootstrap/store_endpoint.hpp"

#include "base/error.hpp"
#include "base/settings.hpp"
#include "bootstrap/host.hpp"

namespace ferry {
namespace {

constexpr std::string_view own_prefix = "ferry";

std::shared_ptr<TcpServer> serve_meeting(const TcpAddress& address, const std::string& token,
                                         int ranks, Duration patience) {
  const Deadline deadline(patience);
  for (Backoff backoff(1ms, 50ms);;) {
    try {
      return serve_job_store(address, token, ranks);
    } catch (const Error& error) {
      if (error.status() == FERRY_ERR_SYSTEM && backoff.pause(deadline)) continue;
      fail(error.status(), "rank 0 needs an address of its own host, free of other jobs and of a ",
           "second rank 0: ", error.what());
    }
  }
}

// The file lasts for as long as any rank has it open. Keys that a killed job has left in it do no
// harm, since each round has its own.
std::shared_ptr<Store> open_meeting_file(const std::string& path, const Deadline& deadline) {
  try {
    return open_file_store(path, {.workers = 1, .refuse_stale = true}, deadline);
  } catch (const Error& error) {
    if (error.status() != FERRY_ERR_INVALID) throw;
  }
  std::shared_ptr<Store> store = open_file_store(path, {.workers = 1}, deadline);
  warn(join(path, " is stale, left by a job that did not finish starting; its keys are ignored"));
  return store;
}

void refuse_unknown_query(const Url& url) {
  for (const auto& [key, value] : url.query) {
    // PyTorch's choice of server implementation is accepted and ignored.
    if (key == "rank" || key == "world_size" || key == "use_libuv") continue;
    fail(FERRY_ERR_INVALID, "url sets \"", key, "\", but ", url.scheme,
         ":// takes only rank and world_size");
  }
}

}  // namespace

StoreEndpoint StoreEndpoint::in(std::shared_ptr<Store> store, Identity identity) {
  StoreEndpoint endpoint;
  endpoint.identity = identity;
  endpoint.name = store->name();
  endpoint.connect = [own = open_prefix_store(std::move(store), own_prefix)](const Deadline&) {
    return own;
  };
  return endpoint;
}

StoreEndpoint StoreEndpoint::at(const TcpAddress& address, Identity identity) {
  StoreEndpoint endpoint;
  endpoint.identity = identity;
  endpoint.name = join("the store at ", address.text());
  // This avoids read_settings, because a rank with some other bad setting must still connect in
  // order to report it.
  std::string token = read_store_token();
  std::string prefix(own_prefix);
  TcpAddress target = address;
  if (const std::optional<std::string> run = agent_run_at(address)) {
    if (identity.rank == 0 && !token.empty()) {
      warn("FERRY_STORE_TOKEN cannot guard torchrun's store, which takes no token");
    }
    token.clear();
    // The prefix leaves out torchrun's restart count, which differs between agents.
    prefix = join(own_prefix, "/", *run);
  } else {
    const std::string chosen = canonical_setting("FERRY_STORE_HOST").value_or("auto");
    if (identity.rank == 0 && chosen != "auto") target.host = chosen;
    endpoint.badge = Badge::random();
    endpoint.serve = [=](Duration patience) {
      make_room_for_clients(identity.size);
      return serve_meeting(target, token, identity.size, patience);
    };
  }
  endpoint.connect = [=, badge = endpoint.badge](const Deadline& deadline) {
    return open_prefix_store(open_tcp_store(target, token, deadline, badge), prefix);
  };
  return endpoint;
}

StoreEndpoint StoreEndpoint::of(const Url& url, const PartialIdentity& given,
                                const Deadline& deadline) {
  refuse_unknown_query(url);
  if (url.scheme == "file") {
    if (!url.place.starts_with('/')) {
      fail(FERRY_ERR_INVALID, "url must give an absolute path, as in file:///tmp/", url.place);
    }
    const Identity identity = complete(given);
    return in(open_meeting_file(url.place, deadline), identity);
  }
  if (url.scheme == "env" && !url.place.empty()) {
    fail(FERRY_ERR_INVALID, "url gives an address, which is for tcp://; env:// reads MASTER_ADDR");
  }
  const TcpAddress address =
      url.scheme == "env" ? master_address() : parse_address(url.place, "url's address");
  return at(address, complete(given));
}

PartialIdentity with_query_of(const Url& url, PartialIdentity given) {
  for (const auto& [key, value] : url.query) {
    if (key != "rank" && key != "world_size") continue;
    std::optional<int>& count = key == "rank" ? given.rank : given.size;
    if (count) fail(FERRY_ERR_INVALID, "url sets ", key, ", which has been given already");
    count = parse_count(value, join("url's ", key));
  }
  return given;
}

}  // namespace ferry
