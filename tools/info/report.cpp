#include "report.hpp"

#include <algorithm>

namespace info {

std::vector<Warning> Report::warnings() const {
  std::vector<Warning> merged;
  merged.reserve(job_warnings.size());
  for (const std::string& text : job_warnings) merged.push_back({{}, text});
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const std::string& text : ranks[rank].warnings) {
      auto same = std::find_if(merged.begin(), merged.end(),
                               [&](const Warning& warning) { return warning.text == text; });
      if (same == merged.end()) same = merged.insert(same, {{}, text});
      same->ranks.push_back(static_cast<int>(rank));
    }
  }
  return merged;
}

}  // namespace info
