// The bytes of a store file, which docs/stores.md describes. Nothing here does I/O.
#pragma once

#include <ferry/store.h>

#include <string>
#include <string_view>

#include "store/change.hpp"

namespace ferry::store {

inline constexpr size_t file_header_bytes = 12;
inline constexpr size_t record_header_bytes = 16;
inline constexpr size_t largest_record =
    record_header_bytes + FERRY_STORE_MAX_KEY + FERRY_STORE_MAX_VALUE;

std::string file_header();
// Throws INVALID or UNSUPPORTED, naming the path, unless this is the header of a readable store.
void check_file_header(std::string_view bytes, const std::string& path);

std::string encode_record(const Change& change);

// The result of replaying a file's records.
struct LogContents {
  Table table;
  uint64_t departures = 0;
  size_t end = file_header_bytes;  // of the last whole record

  void apply(const Change& change);
  // Applies the whole records that `bytes`, found at `end`, start with. False if what follows them
  // is damage, and not merely a write that was cut short.
  bool replay(std::string_view bytes, bool reaches_end_of_file);
};

}  // namespace ferry::store
