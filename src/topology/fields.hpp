// Lists written as text.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

// Empty text has no fields.
inline std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> fields;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    fields.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return fields;
}

inline std::string joined(std::span<const std::string> fields, std::string_view separator) {
  std::string text;
  for (const std::string& field : fields) {
    if (&field != fields.data()) text += separator;
    text += field;
  }
  return text;
}

}  // namespace ferry
