// Fuzzes the reader of store files.
#include <cassert>
#include <vector>

#include "base/error.hpp"
#include "store/log_format.hpp"

namespace ferry::store {
namespace {

void fuzz_file(std::string_view bytes) {
  try {
    check_file_header(bytes, "file");
  } catch (const Error&) {
    return;
  }
  LogContents contents;
  contents.replay(bytes.substr(file_header_bytes), true);
  assert(contents.end <= bytes.size());
}

// Random bytes seldom pass a checksum, so the input also spells a true log and a place to harm it.
void fuzz_harmed_log(std::string_view script) {
  const uint8_t harm = script.empty() ? 0 : static_cast<uint8_t>(script.back());
  std::string log;
  std::vector<size_t> ends{0};
  while (script.size() >= 3) {
    const auto kind = static_cast<Change::Kind>(Change::set + (script[0] & 3));
    const std::string_view value = script.substr(3, static_cast<uint8_t>(script[2]));
    log += encode_record({kind, script.substr(1, script[0] >> 2 & 1), value});
    ends.push_back(log.size());
    script.remove_prefix(3 + value.size());
  }
  if (log.empty()) return;
  const size_t place = log.size() * harm / 256;
  const size_t unharmed =
      file_header_bytes + *(std::upper_bound(ends.begin(), ends.end(), place) - 1);

  LogContents cut;
  const bool cut_is_readable = cut.replay(std::string_view(log).substr(0, place), true);
  assert(cut_is_readable && cut.end == unharmed);

  log[place] = static_cast<char>(log[place] ^ (harm | 1));
  LogContents flipped;
  const bool flipped_is_readable = flipped.replay(log, true);
  assert(flipped.end == unharmed && (!flipped_is_readable || place >= ends[ends.size() - 2]));
}

}  // namespace
}  // namespace ferry::store

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  ferry::store::fuzz_file({data, size});
  ferry::store::fuzz_harmed_log({data, size});
  return 0;
}
