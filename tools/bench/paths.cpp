#include "paths.hpp"

#include <ferry/inspect.h>

#include <vector>

#include "job.hpp"
#include "text.hpp"

// A set's low half marks the paths that carried payload, its high half those with any message.
namespace bench {
namespace {

ferry_path path_at(size_t index) { return static_cast<ferry_path>(index); }

size_t path_count() {
  size_t count = 0;
  while (count < Traffic::most_paths && ferry_path_name(path_at(count))) ++count;
  return count;
}

}  // namespace

Traffic Traffic::now() {
  static const size_t count = path_count();
  Traffic traffic;
  for (size_t i = 0; i < count; ++i) {
    require(ferry_path_traffic(path_at(i), &traffic.messages_[i], &traffic.bytes_[i]));
  }
  return traffic;
}

uint64_t Traffic::paths_since(const Traffic& earlier) const {
  uint64_t paths = 0;
  for (size_t i = 0; i < most_paths; ++i) {
    if (bytes_[i] != earlier.bytes_[i]) paths |= uint64_t{1} << i;
    if (messages_[i] != earlier.messages_[i]) paths |= uint64_t{1} << (most_paths + i);
  }
  return paths;
}

std::string describe_paths(uint64_t paths) {
  // Empty messages, such as acknowledgements, count only where there was nothing else.
  const auto with_payload = static_cast<uint32_t>(paths);
  const uint64_t used = with_payload ? with_payload : paths >> Traffic::most_paths;
  std::vector<std::string> names;
  for (size_t i = 0; i < path_count(); ++i) {
    const ferry_path path = path_at(i);
    if (path == FERRY_PATH_SELF || !(used >> i & 1)) continue;
    names.insert(path == FERRY_PATH_STAGED ? names.begin() : names.end(), ferry_path_name(path));
  }
  return names.empty() ? ferry_path_name(FERRY_PATH_SELF) : join(names, "+");
}

}  // namespace bench
