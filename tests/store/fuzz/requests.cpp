// Fuzzes the server's parser, and the service behind it with several clients at once.
#include <array>
#include <cassert>

#include "base/error.hpp"
#include "store/service.hpp"

namespace ferry::store {
namespace {

// A request's length must not depend on how much of it has arrived.
void fuzz_parser(std::string_view bytes) {
  WireRequest request;
  const Parsed all = parse_request(bytes, request);
  assert(all.state != Parsed::partial || all.bytes > bytes.size());
  if (all.state != Parsed::whole) return;
  assert(all.bytes > 0 && all.bytes <= bytes.size());
  for (const size_t cut : {all.bytes / 2, all.bytes - 1}) {
    const Parsed part = parse_request(bytes.substr(0, cut), request);
    assert(part.state == Parsed::partial && part.bytes > cut && part.bytes <= all.bytes);
  }
}

struct FuzzedClient : Session {
  std::string input;

  void take_some_replies() {
    const size_t bytes = outbox.next().size();
    assert(bytes < 2 * Outbox::window);
    outbox.sent((bytes + 1) / 2);
  }
};

// The input is turns: a byte that picks a client, a byte of length, and what that client sends.
void fuzz_service(std::string_view turns, const std::string& token) {
  Service service(token);
  std::array<FuzzedClient, 3> clients;
  while (turns.size() >= 2) {
    FuzzedClient& client = clients[static_cast<uint8_t>(turns[0]) % clients.size()];
    // Most clients skip the greeting, which would take the fuzzer long to find again and again.
    if (token.empty() && turns[0] != 0) client.stage = Session::Stage::admitted;
    const std::string_view sent = turns.substr(2, static_cast<uint8_t>(turns[1]));
    turns.remove_prefix(2 + sent.size());
    try {
      client.input.append(sent);
      client.input.erase(0, service.serve(client, client.input));
      client.take_some_replies();
    } catch (const Error&) {
      service.forget(client);
      client = {};
    }
    while (const Session* woken = service.take_woken()) {
      assert(woken->stage == Session::Stage::admitted);
    }
  }
}

}  // namespace
}  // namespace ferry::store

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  ferry::store::fuzz_parser({data, size});
  ferry::store::fuzz_service({data, size}, "");
  ferry::store::fuzz_service({data, size}, "key");
  return 0;
}
