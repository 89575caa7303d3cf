// A large set on a TCP store whose other clients have stopped in the middle of theirs.
#include <arpa/inet.h>
#include <ferry/store.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <numeric>

#include "bench.hpp"

namespace scaling {
namespace {

// Ferry's client cannot be made to stop, so this one speaks the protocol in docs/stores.md.
class StalledClient {
 public:
  explicit StalledClient(int port) {
    const sockaddr_in address{
        AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
    require(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
            "cannot connect to the store");
    std::string bytes;
    const auto put = [&](auto field) {
      bytes.append(reinterpret_cast<const char*>(&field), sizeof field);
    };
    put(uint8_t{0});  // validate
    put(uint32_t{0x3c85f7ce});
    put(uint8_t{1});  // set
    put(uint64_t{1});
    put('k');
    put(uint64_t{1} << 20);
    bytes.append(100'000, 'v');
    require(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes),
            "cannot write to the store");
  }
  ~StalledClient() { close(socket_); }
  StalledClient(const StalledClient&) = delete;
  StalledClient& operator=(const StalledClient&) = delete;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

double time_large_set(size_t stalled) {
  if (rank != 0) return seconds_of([] {});
  ferry_store store = nullptr;
  must(ferry_store_serve_tcp("127.0.0.1", 0, nullptr, &store));
  std::deque<StalledClient> clients;
  while (clients.size() < stalled) clients.emplace_back(ferry_store_port(store));
  // These round trips give the server time to read what those clients have sent.
  for (int turn = 0; turn < 20; ++turn) must(ferry_store_add(store, "turns", 1, nullptr));

  constexpr size_t bytes = FERRY_STORE_MAX_VALUE;
  std::vector<size_t> value(bytes / sizeof(size_t));
  std::iota(value.begin(), value.end(), stalled);
  const double seconds =
      seconds_of([&] { must(ferry_store_set(store, "large", value.data(), bytes)); });
  std::vector<size_t> stored(value.size());
  must(ferry_store_get(store, "large", stored.data(), bytes, nullptr));
  require(stored == value, "the store holds a wrong value");
  must(ferry_store_close(store));
  return seconds;
}

}  // namespace

void add_store_cases(Cases& cases) { cases.push_back({"idle/store-clients", 8, time_large_set}); }

}  // namespace scaling
