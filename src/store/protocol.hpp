// The wire protocol of PyTorch 2's TCPStore, which docs/stores.md describes. No I/O happens here.
#pragma once

#include <ferry/store.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace ferry::store {

enum class Command : uint8_t {
  validate = 0,
  set = 1,
  compare_set = 2,
  get = 3,
  add = 4,
  check = 5,
  wait = 6,
  num_keys = 7,
  erase = 8,
  append = 9,
  multi_get = 10,
  multi_set = 11,
  cancel_wait = 12,
  ping = 13,
  badge = 254,  // Ferry's own, and only for a server at which ranks meet
  token = 255,  // Ferry's own, and only for servers that have one
};

inline constexpr uint32_t validation_number = 0x3c85f7ce;

// Replies to check and wait.
inline constexpr uint8_t keys_ready = 0;
inline constexpr uint8_t keys_not_ready = 1;
inline constexpr uint8_t wait_cancelled = 1;

// Ferry's server sends one of these, in place of its first reply, to a client that it turns away.
enum Refusal : int64_t {
  token_needed = -1,
  token_wrong = -2,
  token_unexpected = -3,
  sealed = -4,
  sealed_and_ending = -5
};

// A full server drops a write, and says so in its next reply to num_keys: minus its capacity in
// place of the count. A write with a reply of its own gives this number or length, which tells to
// ask.
inline constexpr int64_t perhaps_full = INT64_MIN;

// A badge is a name that others may learn, then a proof that only its holder and the server know.
inline constexpr size_t badge_name_bytes = 32;
inline constexpr size_t badge_bytes = 2 * badge_name_bytes;

inline constexpr size_t longest_token = 1024;
inline constexpr size_t longest_wire_key = FERRY_STORE_MAX_KEY + 1;
inline constexpr size_t most_keys = size_t{128} * 1024;
// Room for a compare_set of the largest values.
inline constexpr size_t largest_request = size_t{17} << 20;

// Refers to the bytes that it was parsed from.
struct WireRequest {
  Command command{};
  std::vector<std::string_view> keys;
  std::vector<std::string_view> values;
  int64_t number = 0;
};

struct Parsed {
  enum { whole, partial, malformed } state;
  size_t bytes;  // the request's length or, if it is partial, the least that it can have
};

// The first request in `bytes`. A length beyond the limits is malformed as soon as it is seen.
Parsed parse_request(std::string_view bytes, WireRequest& request);

template <typename Plain>
void put_plain(std::string& bytes, Plain value) {
  bytes.append(as_text(bytes_of(value)));
}

inline void put_sized(std::string& bytes, std::string_view text) {
  put_plain<uint64_t>(bytes, text.size());
  bytes.append(text);
}

}  // namespace ferry::store
