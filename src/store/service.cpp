#include "store/service.hpp"

#include "base/error.hpp"
#include "store/rules.hpp"

namespace ferry::store {
namespace {

bool is_handshake(char first_byte) {
  const auto command = static_cast<Command>(first_byte);
  return command == Command::validate || command == Command::token || command == Command::badge;
}

}  // namespace

size_t Service::serve(Session& session, std::string_view bytes) {
  size_t used = 0;
  while (used < bytes.size() && bytes.size() - used >= session.needed && !session.outbox.full()) {
    const bool admitted = session.stage == Session::Stage::admitted;
    if (admitted && !access_.admits(session.handshake))
      fail(FERRY_ERR_INVALID, "a client is shut out");
    if (is_handshake(bytes[used]) == admitted) fail(FERRY_ERR_INVALID, "a request is out of turn");
    const Parsed parsed = parse_request(bytes.substr(used), request_);
    if (parsed.state == Parsed::malformed) fail(FERRY_ERR_INVALID, "a request is malformed");
    session.needed = parsed.state == Parsed::partial ? parsed.bytes : 0;
    if (parsed.state == Parsed::partial) break;
    admitted ? answer(session) : admit(session);
    used += parsed.bytes;
  }
  return used;
}

void Service::forget(Session& session) {
  end_wait(session);
  woken_.erase(&session);
}

Session* Service::take_woken() {
  return woken_.empty() ? nullptr : woken_.extract(woken_.begin()).value();
}

void Service::seal(std::span<const std::string> badge_names) {
  access_.seal(badge_names);
  table_ = Table();
}

void Service::admit(Session& session) {
  if (const std::optional<Refusal> refusal = access_.examine(request_, session.handshake)) {
    session.outbox.put(*refusal);
    fail(FERRY_ERR_INVALID, "a client is turned away");
  }
  if (request_.command == Command::validate) session.stage = Session::Stage::admitted;
}

void Service::answer(Session& session) {
  const auto& keys = request_.keys;
  const auto& values = request_.values;
  Outbox& outbox = session.outbox;
  switch (request_.command) {
    case Command::set:
    case Command::multi_set:
      for (size_t index = 0; index < keys.size(); ++index) {
        if (has_room(session, keys[index], values[index].size())) set(keys[index], values[index]);
      }
      break;
    case Command::get:
    case Command::multi_get:
      for (const std::string_view key : keys) outbox.put_value(table_.find(key));
      break;
    case Command::append: append(session, keys[0], values[0]); break;
    case Command::add: add(session, keys[0], request_.number); break;
    case Command::compare_set: compare_set(session, keys[0], values[0], values[1]); break;
    case Command::erase: outbox.put<int64_t>(table_.erase(keys[0]) ? 1 : 0); break;
    case Command::check: outbox.put(table_.contains_all(keys) ? keys_ready : keys_not_ready); break;
    case Command::num_keys:
      outbox.put<uint64_t>(std::exchange(session.overflowed, false) ? -capacity_ : table_.size());
      break;
    case Command::ping: outbox.put(static_cast<uint32_t>(request_.number)); break;
    case Command::wait: begin_wait(session); break;
    case Command::cancel_wait:
      end_wait(session);
      outbox.put(wait_cancelled);
      break;
    case Command::validate:
    case Command::badge:
    case Command::token: break;
  }
}

// Whether `key` can hold that many bytes without exceeding the store's capacity.
bool Service::has_room(Session& session, std::string_view key, size_t bytes) const {
  const size_t now = table_.bytes_of_entry(key);
  const size_t then = Table::entry_bytes(key.size(), bytes);
  // A program that has filled the store can still be preempted.
  const size_t reserve = key.starts_with("/ferry/preempt/") ? capacity_ / 16 : 0;
  const size_t total = table_.bytes() - now + then;
  if (then <= now || total <= capacity_ || total - capacity_ <= reserve) return true;
  session.overflowed = true;
  return false;
}

void Service::set(std::string_view key, std::string_view value) {
  table_.set(key, value);
  wake(key);
}

void Service::append(Session& session, std::string_view key, std::string_view value) {
  const size_t bytes = table_.value_or(key, "").size() + value.size();
  check_value(key, bytes);
  if (!has_room(session, key, bytes)) return;
  table_.append(key, value);
  wake(key);
}

void Service::add(Session& session, std::string_view key, int64_t amount) {
  const int64_t sum = sum_of(key, table_.value_or(key, ""), amount);
  const std::string text = std::to_string(sum);
  if (!has_room(session, key, text.size())) return session.outbox.put(perhaps_full);
  set(key, text);
  session.outbox.put(sum);
}

void Service::compare_set(Session& session, std::string_view key, std::string_view expected,
                          std::string_view desired) {
  if (table_.value_or(key, "") == expected) {
    if (!has_room(session, key, desired.size())) return session.outbox.put(perhaps_full);
    set(key, desired);
  }
  Table::Value value = table_.find(key);
  session.outbox.put_value(value ? std::move(value) : std::make_shared<std::string>(expected));
}

void Service::begin_wait(Session& session) {
  if (!session.awaited.empty()) fail(FERRY_ERR_INVALID, "a client waits twice");
  for (const std::string_view key : request_.keys) {
    if (table_.contains(key)) continue;
    session.awaited.emplace_back(key);
    const size_t bytes = sizeof(std::string) + key.size();
    session.awaited_bytes += bytes;
    awaited_bytes_ += bytes;
    if (awaited_bytes_ > room_for_waits && session.awaited_bytes > Outbox::window) {
      fail(FERRY_ERR_SYSTEM, "there is no room for so long a wait");
    }
  }
  continue_wait(session);
}

void Service::continue_wait(Session& session) {
  auto& awaited = session.awaited;
  while (!awaited.empty() && table_.contains(awaited.back())) awaited.pop_back();
  if (awaited.empty()) {
    end_wait(session);
    session.outbox.put(keys_ready);
  } else {
    waiters_[awaited.back()].insert(&session);
  }
}

void Service::end_wait(Session& session) {
  const auto entry =
      session.awaited.empty() ? waiters_.end() : waiters_.find(session.awaited.back());
  if (entry != waiters_.end()) {
    entry->second.erase(&session);
    if (entry->second.empty()) waiters_.erase(entry);
  }
  session.awaited = std::vector<std::string>();
  awaited_bytes_ -= std::exchange(session.awaited_bytes, 0);
}

void Service::wake(std::string_view key) {
  const auto entry = waiters_.find(key);
  if (entry == waiters_.end()) return;
  const auto sessions = waiters_.extract(entry);
  for (Session* session : sessions.mapped()) {
    continue_wait(*session);
    if (session->awaited.empty()) woken_.insert(session);
  }
}

}  // namespace ferry::store
