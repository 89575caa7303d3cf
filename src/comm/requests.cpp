#include "comm/requests.hpp"

#include <algorithm>

namespace ferry {

void await_unfinished(Engine& engine, Request& request, WaitingSince* since) {
  wait_until(
      engine, *request.channel, [&] { return request.done(); }, [&] { return stall_of(request); },
      since);
}

size_t await_any(Engine& engine, std::span<Request* const> requests) {
  auto found = requests.end();
  uint64_t changes_seen = engine.changes() - 1;
  const auto any_done = [&] {
    if (std::exchange(changes_seen, engine.changes()) == engine.changes())
      return found != requests.end();
    found =
        std::find_if(requests.begin(), requests.end(), [](Request* r) { return r && r->done(); });
    return found != requests.end();
  };
  if (!any_done()) {
    const auto timeout = [](const Request* r) { return r ? r->channel->timeout : Duration::max(); };
    Request& most_urgent = **std::min_element(
        requests.begin(), requests.end(), [&](auto a, auto b) { return timeout(a) < timeout(b); });
    wait_until(engine, *most_urgent.channel, any_done,
               [&] { return stall_of_any(requests, most_urgent); });
  }
  return static_cast<size_t>(found - requests.begin());
}

void await_settling(Engine& engine, Request& request) {
  engine.await([&] { return !request.channel || request.channel->context().settled(); },
               std::exchange(request.channel->settling_limit, 0s));
}

bool cancel(Engine& engine, Request& request) {
  if (request.receives.empty()) return false;  // it was complete at once
  if (request.posted && !engine.messenger().cancel(request.receives.front())) return false;
  request.channel->note_end(request.mark, FERRY_OK);
  engine.requests().discard(request);
  return true;
}

}  // namespace ferry
