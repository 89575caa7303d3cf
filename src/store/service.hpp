// What the server does with its clients' bytes. No I/O happens here.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "store/access_control.hpp"
#include "store/outbox.hpp"
#include "store/protocol.hpp"
#include "store/table.hpp"

namespace ferry::store {

// One client, as the service sees it.
struct Session {
  enum class Stage { connected, admitted };

  Stage stage = Stage::connected;
  Handshake handshake;
  Outbox outbox;
  size_t needed = 0;                 // a lower bound on the length of its partial request
  std::vector<std::string> awaited;  // waiters_ lists it under the last of these keys
  size_t awaited_bytes = 0;
  bool overflowed = false;  // a write was dropped, and it has not been told
};

class Service {
 public:
  // Once waits hold this much, only short ones are taken.
  static constexpr size_t room_for_waits = size_t{256} << 20;

  explicit Service(std::string token, size_t capacity = SIZE_MAX)
      : access_(std::move(token)), capacity_(capacity) {}

  // Answers the whole requests that `bytes` start with, until the outbox is full, and gives their
  // length. Throws if the client is to be dropped, which is the protocol's only way to say no.
  size_t serve(Session& session, std::string_view bytes);
  // Before the session is destroyed.
  void forget(Session& session);

  // A session whose wait has ended, and which has that reply to send; null if there is none.
  Session* take_woken();

  void seal(std::span<const std::string> badge_names);
  AccessControl& access() { return access_; }

 private:
  void admit(Session& session);
  void answer(Session& session);
  bool has_room(Session& session, std::string_view key, size_t bytes) const;
  void set(std::string_view key, std::string_view value);
  void append(Session& session, std::string_view key, std::string_view value);
  void add(Session& session, std::string_view key, int64_t amount);
  void compare_set(Session& session, std::string_view key, std::string_view expected,
                   std::string_view desired);
  void begin_wait(Session& session);
  void continue_wait(Session& session);
  void end_wait(Session& session);
  void wake(std::string_view key);

  AccessControl access_;
  const size_t capacity_;
  Table table_;
  WireRequest request_;
  TextMap<std::unordered_set<Session*>> waiters_;
  size_t awaited_bytes_ = 0;
  std::unordered_set<Session*> woken_;
};

}  // namespace ferry::store
