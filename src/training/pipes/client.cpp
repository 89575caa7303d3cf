#include "training/pipes/client.hpp"

#include <array>

#include "base/error.hpp"

namespace ferry::pipes {
namespace {

constexpr Duration time_before_warning = 60s;
// The time limit for closing a server that has already missed one deadline.
constexpr Duration hurried_close = 1s;

void throw_if_failed(const Reply& reply) {
  const ferry_status status = reply.response.status;
  if (status != FERRY_OK) throw Error(status, std::string(as_text(reply.payload())));
  if (reply.response.kind == FERRY_ITEM_NEEDS_RESET) {
    fail(FERRY_ERR_INVALID, "pipe's source needs a reset: call ferry_pipe_reset");
  }
}

const char* name_of(Verb verb) {
  constexpr std::array names = {"open", "next", "get", "length", "reset", "close"};
  return names.at(static_cast<size_t>(verb));
}

}  // namespace

Client::Client(std::unique_ptr<ClientEnd> end, const Options& options)
    : end_(std::move(end)),
      timeout_(options.timeout),
      depth_(options.prefetch),
      delivery_(options.cuda_allowed),
      closing_slot_(static_cast<uint32_t>(std::max<size_t>(depth_, 1)) + extra_slots - 1) {
  try {
    open();
  } catch (...) {
    try {
      close();
    } catch (const Error&) {
      // The first failure is the cause.
    }
    throw;
  }
}

void Client::open() {
  for (uint32_t slot = closing_slot_; slot-- > 0;) free_.push_back(slot);
  ahead_.reserve(closing_slot_);
  abandoned_.reserve(closing_slot_ + 1);
  aside_ = ask(Verb::open, closing_slot_ + 1);
  kind_ = static_cast<SourceKind>(conclude_aside(Deadline(timeout_)).number);
  top_up();
}

// ---- What the application calls

void Client::next(Room room, ferry_item& item) {
  expect_map(false);
  const Deadline wait(timeout_);
  if (!ask_ahead(1, wait)) time_out(Verb::next, wait);
  read_in_turn(room, item, wait);
}

void Client::get(uint64_t key, Room room, ferry_item& item) {
  expect_map(true);
  const Deadline wait(timeout_);
  if (ahead_.empty() && !named_keys_.empty() && named_keys_.front() == key) {
    if (!ask_ahead(1, wait)) time_out(Verb::get, wait);
  }
  for (size_t place = 0; place < ahead_.size(); ++place) {
    if (ahead_[place].key != key) continue;
    abandon_ahead(place);  // or a key that the reader has skipped would hold up all the rest
    return read_in_turn(room, item, wait);
  }
  ask_aside(Verb::get, key, wait);
  deliver(*aside_, room, item, wait);
  conclude_aside(wait);
}

uint64_t Client::length() {
  expect_map(true);
  const Deadline wait(timeout_);
  ask_aside(Verb::length, 0, wait);
  return conclude_aside(wait).number;
}

void Client::prefetch(std::span<const uint64_t> keys) {
  expect_map(true);
  named_keys_.reserve(named_keys_.size() + keys.size());
  for (const uint64_t key : keys) named_keys_.push(key);
  top_up();
}

void Client::reset() {
  if (kind_ == SourceKind::one_pass_iterator) {
    fail(FERRY_ERR_UNSUPPORTED, "pipe's source has no reset function");
  }
  const Deadline wait(timeout_);
  abandon_aside();
  ask_aside(Verb::reset, 0, wait);
  abandon_ahead(ahead_.size());
  named_keys_.clear();
  conclude_aside(wait);
  top_up();
}

bool Client::wait_for(Duration limit) {
  if (kind_ == SourceKind::map && ahead_.empty() && named_keys_.empty()) {
    fail(FERRY_ERR_INVALID, "pipe has no key to wait for: name one with ferry_pipe_prefetch");
  }
  const Deadline wait(limit);
  return ask_ahead(1, wait) && await(ahead_.front().slot, wait.left());
}

void Client::close() {
  const Deadline wait(stalled_ ? hurried_close : timeout_);
  abandon_ahead(ahead_.size());
  abandon_aside();
  free_.assign(1, closing_slot_);
  aside_ = ask(Verb::close, 0);
  while (!abandoned_.empty()) {
    if (!await(abandoned_.pop().slot, wait.left())) time_out(Verb::close, wait);
  }
  const Reply reply = await_in_time(*aside_, wait);
  end_->finish();
  throw_if_failed(reply);
}

void Client::expect_map(bool wanted) const {
  if (wanted == (kind_ == SourceKind::map)) return;
  fail(FERRY_ERR_INVALID, wanted ? "pipe's source is an iterator: read it with ferry_pipe_next"
                                 : "pipe's source is a map: read it with ferry_pipe_get");
}

// ---- Reading

void Client::read_in_turn(Room room, ferry_item& item, const Deadline& wait) {
  const Reply reply = deliver(ahead_.front(), room, item, wait);
  free_.push_back(ahead_.pop().slot);
  throw_if_failed(reply);
  top_up();
}

// Throws only where the request must be kept.
Reply Client::deliver(const Request& request, Room room, ferry_item& item, const Deadline& wait) {
  const Reply reply = await_in_time(request, wait);
  if (reply.response.status != FERRY_OK) return reply;
  item.kind = reply.response.kind;
  item.key = reply.response.number;
  item.length = reply.response.length;
  if (item.length > room.size()) {
    fail(FERRY_ERR_TRUNCATED, "item ", item.key, " has ", item.length, " bytes, but capacity is ",
         room.size());
  }
  if (!delivery_.write(room.data(), reply.payload(), wait)) {
    fail(FERRY_ERR_TIMEOUT, "a pipe timed out after ", to_seconds(wait.length()),
         " s: it is still waiting for earlier work on the CUDA stream");
  }
  if (item.kind == FERRY_ITEM_VALUE) item.data = room.data();
  return reply;
}

// ---- Slots

// Only a reset may take the last free slot, because only a reset can cancel reads that are never
// ready.
bool Client::find_free_slot(Verb verb, const Deadline& wait) {
  while (free_.size() < (verb == Verb::reset ? 1U : 2U)) {
    if (abandoned_.empty() || !await(abandoned_.front().slot, wait.left())) return false;
    free_.push_back(abandoned_.pop().slot);
  }
  return true;
}

// Needs a free slot.
Request Client::ask(Verb verb, uint64_t key) {
  const Request request{verb, free_.back(), key};
  end_->send(request);
  free_.pop_back();
  return request;
}

// False if there was no slot in time.
bool Client::ask_ahead(size_t depth, const Deadline& wait) {
  const bool map = kind_ == SourceKind::map;
  const Verb verb = map ? Verb::get : Verb::next;
  while (ahead_.size() < depth && !(map && named_keys_.empty())) {
    if (!find_free_slot(verb, wait)) return false;
    ahead_.push(ask(verb, map ? named_keys_.front() : 0));
    if (map) named_keys_.pop();
  }
  return true;
}

void Client::top_up() {
  try {
    ask_ahead(depth_, Deadline(0s));
  } catch (const Error&) {
    // The current call has done its work, and a later one will find the server lost.
  }
}

void Client::ask_aside(Verb verb, uint64_t key, const Deadline& wait) {
  if (aside_ && aside_->verb == verb && aside_->key == key) return;
  abandon_aside();
  if (!find_free_slot(verb, wait)) time_out(verb, wait);
  aside_ = ask(verb, key);
}

Response Client::conclude_aside(const Deadline& wait) {
  const Reply reply = await_in_time(*aside_, wait);
  free_.push_back(aside_->slot);
  aside_.reset();
  throw_if_failed(reply);
  return reply.response;
}

void Client::abandon_aside() {
  if (aside_) abandoned_.push(*aside_);
  aside_.reset();
}

void Client::abandon_ahead(size_t count) {
  for (; count > 0; --count) abandoned_.push(ahead_.pop());
}

// ---- Waiting

std::optional<Reply> Client::await(uint32_t slot, Duration limit) {
  std::optional<Reply> reply;
  within(limit, [&](Duration most) { return (reply = end_->await(slot, most)).has_value(); });
  if (reply) stalled_ = false;
  return reply;
}

Reply Client::await_in_time(const Request& request, const Deadline& wait) {
  std::optional<Reply> reply = await(request.slot, std::min(wait.left(), time_before_warning));
  if (!reply && wait.left() > 0s) {
    warn(join("a pipe has waited ", to_seconds(time_before_warning), " s for ", end_->server_name(),
              " and goes on waiting"));
    reply = await(request.slot, wait.left());
  }
  if (!reply) time_out(request.verb, wait);
  return *reply;
}

void Client::time_out(Verb verb, const Deadline& wait) {
  stalled_ = true;
  fail(FERRY_ERR_TIMEOUT, name_of(verb), " on a pipe timed out after ", to_seconds(wait.length()),
       " s: the source in ", end_->server_name(), " is not ready, or has not returned");
}

}  // namespace ferry::pipes
