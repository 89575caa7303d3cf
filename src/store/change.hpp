#pragma once

#include <cstdint>
#include <string_view>

#include "store/table.hpp"

namespace ferry::store {

// One step in the history of a table.
struct Change {
  // Store files hold these numbers. The record of a worker leaving changes no key.
  enum Kind : uint16_t { set = 1, append = 2, erase = 3, leave = 4 };

  Kind kind;
  std::string_view key;
  std::string_view value;

  void apply_to(Table& table) const {
    switch (kind) {
      case set: table.set(key, value); break;
      case append: table.append(key, value); break;
      case erase: table.erase(key); break;
      case leave: break;
    }
  }
};

}  // namespace ferry::store
