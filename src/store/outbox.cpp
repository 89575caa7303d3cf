#include "store/outbox.hpp"

namespace ferry::store {

void Outbox::put_value(Table::Value value) {
  const std::string_view text = value ? *value : std::string_view();
  if (values_.empty() && front_.size() + text.size() < window) {
    put_sized(front_, text);
  } else {
    values_.push_back(std::move(value));
  }
}

std::string_view Outbox::next() {
  if (!values_.empty()) refill();
  return front_;
}

void Outbox::sent(size_t bytes) {
  constexpr size_t kept_when_idle = 1024;
  front_.erase(0, bytes);
  if (empty() && front_.capacity() > kept_when_idle) front_.shrink_to_fit();
}

void Outbox::refill() {
  while (front_.size() < window && next_value_ < values_.size()) {
    Table::Value& value = values_[next_value_];
    const std::string_view text = value ? *value : std::string_view();
    const std::string_view piece = text.substr(copied_, window - front_.size());
    if (copied_ == 0) put_plain<uint64_t>(front_, text.size());
    front_.append(piece);
    copied_ += piece.size();
    if (copied_ < text.size()) return;
    value.reset();
    copied_ = 0;
    ++next_value_;
  }
  if (next_value_ < values_.size()) return;
  values_ = std::vector<Table::Value>();
  next_value_ = 0;
  front_ += back_;
  back_.clear();
}

}  // namespace ferry::store
