#pragma once

#include <string>
#include <vector>

#include "store/protocol.hpp"
#include "store/table.hpp"

namespace ferry::store {

// The replies that a client has yet to take. Values stay shared with the table until their turn,
// so a reply of any size takes one window of memory.
class Outbox {
 public:
  static constexpr size_t window = size_t{64} * 1024;

  template <typename Plain>
  void put(Plain plain) {
    put_plain(values_.empty() ? front_ : back_, plain);
  }
  // Adds a value to a reply. Start a reply only while the outbox is not full. Null counts as empty.
  void put_value(Table::Value value);

  bool empty() const { return front_.empty() && values_.empty(); }
  bool full() const { return front_.size() >= window || !values_.empty(); }

  std::string_view next();
  void sent(size_t bytes);

 private:
  void refill();

  std::string front_;
  std::vector<Table::Value> values_;
  std::string back_;  // follows the values
  size_t next_value_ = 0;
  size_t copied_ = 0;  // of the next value
};

}  // namespace ferry::store
