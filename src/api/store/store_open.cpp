// Opening and closing stores.
#include <unistd.h>

#include <cstring>

#include "api/seconds.hpp"
#include "api/sized_struct.hpp"
#include "api/store/store_handle.hpp"
#include "store/custom_store.hpp"
#include "store/rules.hpp"
#include "store/tcp_store.hpp"

namespace ferry::api {
namespace {

struct StoreOptions {
  Duration timeout = default_store_timeout;
  int workers = 0;
  uint32_t flags = 0;
  std::string token;

  explicit StoreOptions(const ferry_store_options* pointer) {
    if (pointer == nullptr) return;
    const ferry_store_options given = understood(pointer, "options", "ferry_store_options");
    constexpr uint32_t known =
        FERRY_STORE_NO_WAIT_FOR_WORKERS | FERRY_STORE_MULTI_TENANT | FERRY_STORE_REFUSE_STALE;
    if (given.flags & ~known)
      fail(FERRY_ERR_INVALID, "options->flags has unknown bits: ", given.flags & ~known);
    if (given.workers < 0)
      fail(FERRY_ERR_INVALID, "options->workers is ", given.workers, ", but 0 means unknown");
    if (given.token != nullptr && *given.token == '\0') {
      fail(FERRY_ERR_INVALID, "options->token is empty, but NULL means none");
    }
    timeout = chosen_limit(given.timeout_seconds, "options->timeout_seconds").value_or(timeout);
    workers = given.workers;
    flags = given.flags;
    if (given.token != nullptr) token = given.token;
  }
};

// The server that an earlier tenant of this process started on the address, or else a new one.
std::shared_ptr<TcpServer> tenant_server(const TcpAddress& address, const std::string& token) {
  struct Shared {
    pid_t process;
    std::string host;
    std::weak_ptr<TcpServer> server;
  };
  static std::mutex mutex;
  static std::vector<Shared> servers;
  const std::lock_guard hold(mutex);
  std::erase_if(servers, [](const Shared& shared) {
    return shared.process != getpid() || shared.server.expired();
  });
  for (const Shared& shared : servers) {
    std::shared_ptr<TcpServer> server = shared.server.lock();
    if (server && shared.host == address.host && server->address().port == address.port)
      return server;
  }
  std::shared_ptr<TcpServer> server = serve_tcp_store(address, token);
  servers.push_back({getpid(), address.host, server});
  return server;
}

// A server and its own process's client, which ends first.
struct ServedStore {
  ServedStore(std::shared_ptr<TcpServer> started, const std::string& token,
              const Deadline& deadline)
      : server(std::move(started)), client(server->address(), token, deadline) {}

  std::shared_ptr<TcpServer> server;
  store::TcpStore client;
};

std::shared_ptr<OpenStore> serve_store(const TcpAddress& address, const StoreOptions& options) {
  const Deadline deadline(options.timeout);
  const auto start = options.flags & FERRY_STORE_MULTI_TENANT ? tenant_server : serve_tcp_store;
  const auto served =
      std::make_shared<ServedStore>(start(address, options.token), options.token, deadline);
  if (options.workers > 0) {
    served->client.join_workers(deadline);
    if (!(options.flags & FERRY_STORE_NO_WAIT_FOR_WORKERS))
      served->client.wait_for_workers(options.workers, deadline);
  }
  auto open = std::make_shared<OpenStore>(std::shared_ptr<Store>(served, &served->client),
                                          options.timeout, served->server->address().port);
  open->linger = [served](const Deadline& limit) {
    served->client.close_idle_connections();
    return served->server->linger(limit);
  };
  return open;
}

// *store is NULL unless this succeeds.
template <typename Open>
ferry_status opening_store(const char* function, ferry_store* store, Open open) {
  return without_lock(function, [&] {
    required(store, "store") = nullptr;
    *store = new_store_handle(open());
  });
}

}  // namespace
}  // namespace ferry::api

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_store_open_memory(ferry_store* store) {
  return opening_store(__func__, store, open_memory_store);
}

ferry_status ferry_store_open_file(const char* path, const ferry_store_options* options,
                                   ferry_store* store) {
  return opening_store(__func__, store, [&] {
    if (required(path, "path") == '\0') fail(FERRY_ERR_INVALID, "path is empty");
    const StoreOptions given(options);
    const FileStoreOptions file{given.workers, (given.flags & FERRY_STORE_REFUSE_STALE) != 0};
    return std::make_shared<OpenStore>(open_file_store(path, file, Deadline(given.timeout)),
                                       given.timeout);
  });
}

ferry_status ferry_store_serve_tcp(const char* host, int port, const ferry_store_options* options,
                                   ferry_store* store) {
  return opening_store(__func__, store, [&] {
    return serve_store({&required(host, "host"), port}, StoreOptions(options));
  });
}

ferry_status ferry_store_open_tcp(const char* host, int port, const ferry_store_options* options,
                                  ferry_store* store) {
  return opening_store(__func__, store, [&] {
    const TcpAddress address{&required(host, "host"), port};
    const StoreOptions given(options);
    const Deadline deadline(given.timeout);
    auto client = std::make_shared<store::TcpStore>(address, given.token, deadline);
    if (given.workers > 0) client->join_workers(deadline);
    return std::make_shared<OpenStore>(std::move(client), given.timeout, port);
  });
}

ferry_status ferry_store_open_prefix(ferry_store base, const char* prefix, ferry_store* store) {
  return opening_store(__func__, store, [&] {
    const auto whole = open_store_of(base, "base");
    auto view = std::make_shared<OpenStore>(
        open_prefix_store(whole->store, &required(prefix, "prefix")), whole->timeout, whole->port);
    view->linger = whole->linger;
    return view;
  });
}

ferry_status ferry_store_open_custom(const ferry_store_functions* functions, void* state,
                                     ferry_store* store) {
  return opening_store(__func__, store, [&] {
    const auto table = understood(functions, "functions", "ferry_store_functions");
    required(table.set, "functions->set");
    required(table.get, "functions->get");
    required(table.compare_set, "functions->compare_set");
    required(table.delete_key, "functions->delete_key");
    required(table.num_keys, "functions->num_keys");
    return store::open_custom_store(table, state);
  });
}

ferry_status ferry_store_close(ferry_store store) {
  return without_lock(__func__, [&] {
    if (store != nullptr) close_store_handle(store);
  });
}

int ferry_store_port(ferry_store store) {
  int port = -1;
  without_lock(__func__, [&] { port = open_store_of(store)->port; });
  return port;
}

ferry_status ferry_store_linger(ferry_store store) {
  return without_lock(__func__, [&] {
    const auto open = open_store_of(store);
    if (!open->linger) fail(FERRY_ERR_INVALID, "store is not from ferry_store_serve_tcp");
    const Deadline deadline = open->deadline();
    if (!open->linger(deadline))
      store::time_out(deadline, "the clients of " + open->store->name() + " to leave");
  });
}

ferry_status ferry_store_set_timeout(ferry_store store, double seconds) {
  return without_lock(__func__,
                      [&] { open_store_of(store)->timeout = given_limit(seconds, "seconds"); });
}

ferry_status ferry_store_get_timeout(ferry_store store, double* seconds) {
  return without_lock(__func__, [&] {
    const Duration timeout = open_store_of(store)->timeout;
    required(seconds, "seconds") = timeout == forever ? -1 : to_seconds(timeout);
  });
}
