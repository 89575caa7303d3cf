// What a pipe's client and server say to each other, whatever lies between them.
//
// The client owns a fixed number of slots. A request takes one, and its response stays there until
// the client uses that slot again. So neither side ever waits to send.
#pragma once

#include <ferry/pipe.h>

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "store/deadline.hpp"

namespace ferry::pipes {

// Slots beyond those for prefetching: one each for a request out of order, a reset and the close.
inline constexpr uint32_t extra_slots = 3;
inline constexpr uint32_t most_slots = FERRY_PIPE_MAX_PREFETCH + extra_slots;

enum class Verb : uint32_t { open, next, get, length, reset, close };

struct Request {
  Verb verb = Verb::open;
  uint32_t slot = 0;
  uint64_t key = 0;  // for open, the number of slots
};

// The response to open.
enum class SourceKind : uint64_t { iterator, one_pass_iterator, map };

struct Response {
  ferry_status status = FERRY_OK;  // if not, the payload is the failure's text
  ferry_item_kind kind = FERRY_ITEM_VALUE;
  uint64_t number = 0;  // a key, a map's length or a SourceKind
  uint64_t length = 0;  // of the payload
};

struct Reply {
  Response response;
  const std::byte* data = nullptr;

  Bytes payload() const { return {data, response.length}; }
};

// Destroying one that has not finished stops its server by force, where that can be done.
class ClientEnd {
 public:
  virtual ~ClientEnd() = default;

  virtual void send(const Request& request) = 0;
  // Nothing if `limit` passes first; throws if the server is lost. May be repeated. The payload
  // lasts until the next call.
  virtual std::optional<Reply> await(uint32_t slot, Duration limit) = 0;
  // Once every request, the close included, has had its response.
  virtual void finish() = 0;
  // "its thread", "rank 3"
  virtual std::string server_name() const = 0;
};

class ServerEnd {
 public:
  struct Arrival {
    int client;
    Request request;
  };

  virtual ~ServerEnd() = default;

  // Each client's requests come in its order.
  virtual std::optional<Arrival> receive(Duration limit) = 0;
  // Copies the payload.
  virtual void send(int client, uint32_t slot, const Reply& reply) = 0;
};

// Leaves headroom, so that slowly growing items enlarge their slot only a few times.
constexpr size_t room_for(size_t bytes) { return bytes + bytes / 4; }

// Waits by calling `attempt` repeatedly, so that a suspension does not count. If the first attempt
// succeeds, the clock is not read.
template <typename Attempt>
bool within(Duration limit, Attempt attempt) {
  const Duration first = std::min(limit, Deadline::longest_slice);
  if (attempt(first)) return true;
  return limit > first && Deadline(limit < forever ? limit - first : forever).in_slices(attempt);
}

}  // namespace ferry::pipes
