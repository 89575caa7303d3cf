// A file in the Trace Event format, which Perfetto opens even if the process never got to close it.
#pragma once

#include <queue>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/descriptor.hpp"

namespace ferry {

// In quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

class Timeline {
 public:
  // Makes the folder if need be. Throws INVALID if the file cannot be made.
  Timeline(const std::string& folder, const std::string& file_name, int rank);
  ~Timeline();
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // Spans that overlap get different lanes. `arguments` are the members of a JSON object.
  size_t begin(Instant time, std::string_view name, std::string_view arguments);
  void end(Instant time, size_t lane, std::string_view arguments);
  void flush();

 private:
  void add(char phase, Instant time, size_t lane, std::string_view rest);

  std::string path_;
  Descriptor file_;
  uint64_t file_bytes_ = 0;
  int rank_;
  Duration to_calendar_;   // lines up the files of different hosts
  std::string unwritten_;  // not in stdio's buffer, which a forked child would write again
  size_t lanes_ = 0;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> free_lanes_;
};

}  // namespace ferry
