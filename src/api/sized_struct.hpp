// Public structs whose first field is their size, so that they can grow. Each check throws INVALID.
// When one grows, its calls must pass the size that it was first released with as `oldest`.
#pragma once

#include <algorithm>
#include <cstring>

#include "api/entry.hpp"

namespace ferry::api {

template <typename Struct>
Struct& sized(Struct* given, const char* name, const char* type, size_t oldest = sizeof(Struct)) {
  if (required(given, name).size < oldest || given->size > 4 * KiB) {
    fail(FERRY_ERR_INVALID, name, "->size is ", given->size, "; set it to sizeof(", type, ")");
  }
  return *given;
}

// A copy of one that is read. An older version's missing fields are zero, and a later version's
// own must be.
template <typename Struct>
Struct understood(const Struct* given, const char* name, const char* type,
                  size_t oldest = sizeof(Struct)) {
  const Bytes all(reinterpret_cast<const std::byte*>(given), sized(given, name, type, oldest).size);
  const size_t known = std::min(all.size(), sizeof(Struct));
  if (std::ranges::any_of(all.subspan(known), [](std::byte b) { return b != std::byte{}; })) {
    fail(FERRY_ERR_INVALID, name, " sets a field that this version of Ferry does not know");
  }
  Struct copy{};
  std::memcpy(&copy, given, known);
  return copy;
}

}  // namespace ferry::api
