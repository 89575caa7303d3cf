// Public structs whose first field is their size, so that they can grow. Each check throws INVALID.
#pragma once

#include <algorithm>

#include "api/entry.hpp"

namespace ferry::api {

template <typename Struct>
Struct& sized(Struct* given, const char* name, const char* type) {
  if (required(given, name).size < sizeof *given || given->size > 4 * KiB) {
    fail(FERRY_ERR_INVALID, name, "->size is ", given->size, "; set it to sizeof(", type, ")");
  }
  return *given;
}

// The same for one that is read: a later version's fields must be zero.
template <typename Struct>
const Struct& understood(const Struct* given, const char* name, const char* type) {
  const Bytes all(reinterpret_cast<const std::byte*>(given), sized(given, name, type).size);
  if (std::any_of(all.begin() + sizeof *given, all.end(),
                  [](std::byte b) { return b != std::byte{}; })) {
    fail(FERRY_ERR_INVALID, name, " sets a field that this version of Ferry does not know");
  }
  return *given;
}

}  // namespace ferry::api
