#include "training/pipes/source.hpp"

#include <array>
#include <cstdio>
#include <utility>

namespace ferry::pipes {
namespace {

thread_local std::array<char, 768> source_error{};

// C lets an enum hold any int, which C++ may not read as that enum.
template <typename Enum>
int number_in(const Enum& value) {
  return read_as<int>(bytes_of(value));
}

template <typename Function, typename... Arguments>
void call_source(const char* name, Function function, Arguments... arguments) {
  source_error[0] = '\0';
  const int code = number_in(function(arguments...));
  if (code == FERRY_OK) return;
  const bool known = code > FERRY_OK && code <= FERRY_ERR_SYSTEM;
  const ferry_status status = known ? static_cast<ferry_status>(code) : FERRY_ERR_SYSTEM;
  const std::string cause = source_error[0] != '\0' ? source_error.data()
                            : known                 ? join("it returned ", status_name(status))
                                                    : join("it returned ", code);
  // The reader would take TRUNCATED to mean that a larger buffer helps.
  fail(status == FERRY_ERR_TRUNCATED ? FERRY_ERR_SYSTEM : status, "the source's ", name,
       " failed: ", cause);
}

Reply reply_with(const ferry_item& item, uint64_t key, ferry_item_kind last_valid_kind) {
  const int kind = number_in(item.kind);
  if (kind < FERRY_ITEM_VALUE || kind > last_valid_kind) {
    fail(FERRY_ERR_INVALID, "the source gave an item of kind ", kind, ", which it cannot have");
  }
  if (kind != FERRY_ITEM_VALUE) return {{.kind = item.kind, .number = key}};
  if (item.length > PTRDIFF_MAX / 2 || (item.data == nullptr && item.length > 0)) {
    fail(FERRY_ERR_INVALID, "the source gave an item of length ", item.length,
         item.data == nullptr ? " whose data is NULL" : " (was it negative?)");
  }
  return {{.number = key, .length = item.length}, static_cast<const std::byte*>(item.data)};
}

}  // namespace

void set_source_error(const char* text) {
  (void)std::snprintf(source_error.data(), source_error.size(), "%s", text != nullptr ? text : "");
}

SourceCopy::~SourceCopy() {
  try {
    close();
  } catch (...) {
    // The server is already ending with another failure.
  }
}

Reply SourceCopy::answer(const Request& request) {
  switch (request.verb) {
    case Verb::open: return open();
    case Verb::next: return next();
    case Verb::get: return get(request.key);
    case Verb::length: return {{.number = measure()}};
    case Verb::reset: reset(); break;
    case Verb::close: close(); break;
  }
  return {};
}

Reply SourceCopy::answer_with_failure() {
  failure_ = current_failure();
  const Bytes text = bytes_of_text(failure_.text);
  ending_ = {{.status = failure_.status, .length = text.size()}, text.data()};
  return *ending_;
}

Reply SourceCopy::open() {
  const ferry_source& functions = source_.functions;
  copy_ = source_.state;
  if (functions.clone != nullptr) {
    call_source("clone", functions.clone, source_.state, client_, &copy_);
    cloned_ = true;
  }
  const SourceKind kind = functions.get != nullptr     ? SourceKind::map
                          : functions.reset != nullptr ? SourceKind::iterator
                                                       : SourceKind::one_pass_iterator;
  return {{.number = static_cast<uint64_t>(kind)}};
}

Reply SourceCopy::next() {
  if (ending_) return *ending_;
  ferry_item item{};
  item.key = position_;
  call_source("next", source_.functions.next, copy_, &item);
  const Reply reply = reply_with(item, position_, FERRY_ITEM_NEEDS_RESET);
  if (item.kind == FERRY_ITEM_VALUE) ++position_;
  if (item.kind == FERRY_ITEM_END || item.kind == FERRY_ITEM_NEEDS_RESET) ending_ = reply;
  return reply;
}

Reply SourceCopy::get(uint64_t key) {
  // A map may have grown since it was last measured.
  if (key >= known_length_ && key >= measure()) return {{.kind = FERRY_ITEM_END, .number = key}};
  ferry_item item{};
  item.key = key;
  call_source("get", source_.functions.get, copy_, key, &item);
  return reply_with(item, key, FERRY_ITEM_NOT_READY);
}

uint64_t SourceCopy::measure() {
  uint64_t length = 0;
  call_source("length", source_.functions.length, copy_, &length);
  return known_length_ = length;
}

void SourceCopy::reset() {
  ending_.reset();
  position_ = known_length_ = 0;
  if (source_.functions.reset != nullptr) call_source("reset", source_.functions.reset, copy_);
}

void SourceCopy::close() {
  if (std::exchange(cloned_, false) && source_.functions.close != nullptr) {
    source_.functions.close(copy_);
  }
}

}  // namespace ferry::pipes
