// Packs several strings into one.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ferry {

inline std::string pack_strings(const std::vector<std::string>& parts) {
  std::string packed;
  for (const std::string& part : parts) {
    packed.append(as_text(bytes_of(static_cast<uint32_t>(part.size())))).append(part);
  }
  return packed;
}

// MISMATCH unless `packed` holds exactly `count`.
inline std::vector<std::string> unpack_strings(std::string_view packed, size_t count) {
  std::vector<std::string> parts;
  while (packed.size() >= sizeof(uint32_t)) {
    const auto length = read_as<uint32_t>(bytes_of_text(packed));
    if (length > packed.size() - sizeof length) break;
    parts.emplace_back(packed.substr(sizeof length, length));
    packed.remove_prefix(sizeof length + length);
  }
  if (!packed.empty() || parts.size() != count) {
    fail(FERRY_ERR_MISMATCH, "a start-up record was not written by this version of Ferry");
  }
  return parts;
}

// A result, or the failure that took its place.
inline std::string pack_outcome(const Failure& failure, const std::string& result = {}) {
  return (failure ? failure.text : result) + static_cast<char>(failure.status);
}

// Throws the failure, if that is what it holds.
inline std::string unpack_outcome(std::string packed) {
  if (packed.empty()) fail(FERRY_ERR_MISMATCH, "a start-up record is empty");
  const auto status = std::min<uint8_t>(static_cast<uint8_t>(packed.back()), FERRY_ERR_SYSTEM);
  packed.pop_back();
  if (status != FERRY_OK) throw Error(static_cast<ferry_status>(status), packed);
  return packed;
}

}  // namespace ferry
