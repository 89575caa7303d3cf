#include "base/timeline.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <cerrno>
#include <filesystem>
#include <iomanip>
#include <system_error>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/shield.hpp"
#include "base/types.hpp"

namespace ferry {
namespace {

// The length of the well-formed UTF-8 sequence that `text` starts with, or 0.
size_t utf8_length(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? uint8_t(text[i]) : uint8_t{0}; };
  const uint8_t lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  // The second byte's range rules out overlong forms, surrogates and what lies beyond Unicode.
  const uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < low || byte(1) > high) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const auto lead = static_cast<uint8_t>(text[0]);
    if (length == 0) {
      quoted += "\\ufffd";
    } else if (lead < 0x20) {
      quoted += join("\\u", std::hex, std::setw(4), std::setfill('0'), int{lead});
    } else {
      if (lead == '"' || lead == '\\') quoted += '\\';
      quoted += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return quoted + '"';
}

Timeline::Timeline(const std::string& folder, const std::string& file_name, int rank)
    : path_(folder + "/" + file_name),
      rank_(rank),
      to_calendar_(std::chrono::system_clock::now().time_since_epoch() -
                   Clock::now().time_since_epoch()),
      unwritten_(join(R"([{"ph":"M","name":"process_name","pid":)", rank,
                      R"(,"args":{"name":"rank )", rank, "\"}}")) {
  std::error_code shown_by_open;
  std::filesystem::create_directories(folder, shown_by_open);
  file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file_.valid()) return;
  const std::string reason = std::generic_category().message(errno);
  fail(FERRY_ERR_INVALID, "FERRY_TRACE: cannot create ", path_, ": ", reason);
}

Timeline::~Timeline() {
  flush();
  unwritten_ = "]\n";
  flush();
}

size_t Timeline::begin(Instant time, std::string_view name, std::string_view arguments) {
  if (free_lanes_.empty()) free_lanes_.push(++lanes_);
  const size_t lane = free_lanes_.top();
  free_lanes_.pop();
  add('B', time, lane, join(R"("name":)", json_string(name), R"(,"args":{)", arguments, "}"));
  return lane;
}

void Timeline::end(Instant time, size_t lane, std::string_view arguments) {
  free_lanes_.push(lane);
  add('E', time, lane, join(R"("args":{)", arguments, "}"));
}

void Timeline::add(char phase, Instant time, size_t lane, std::string_view rest) {
  const int64_t nanoseconds = (time.time_since_epoch() + to_calendar_) / 1ns;
  unwritten_ += join(",\n", R"({"ph":")", phase, R"(","pid":)", rank_, R"(,"tid":)", lane,
                     R"(,"ts":)", nanoseconds / 1000, ".", std::setw(3), std::setfill('0'),
                     nanoseconds % 1000, ",", rest, "}");
  if (unwritten_.size() > 64 * KiB) flush();
}

void Timeline::flush() {
  const Shield shield;
  const auto end_early = [&](int error) {
    warn(join("FERRY_TRACE: ", path_, " ends early: ", std::generic_category().message(error),
              limit_behind(error)));
    file_ = Descriptor();
  };
  // Writing past `ulimit -f` would make the kernel send SIGXFSZ.
  file_bytes_ += unwritten_.size();
  if (file_.valid() && file_bytes_ > limit_on(RLIMIT_FSIZE)) end_early(EFBIG);
  for (std::string_view rest = unwritten_; !rest.empty() && file_.valid();) {
    const ssize_t written = write(file_.get(), rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      end_early(errno);
    }
  }
  unwritten_.clear();
}

}  // namespace ferry
