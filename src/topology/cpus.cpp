#include "topology/cpus.hpp"

#include <charconv>
#include <vector>

#include "topology/fields.hpp"

namespace ferry {

std::string range_list(std::span<const int> ascending) {
  std::string list;
  for (size_t first = 0, last = 0; first < ascending.size(); first = ++last) {
    while (last + 1 < ascending.size() && ascending[last + 1] == ascending[last] + 1) ++last;
    if (first > 0) list += ',';
    list += std::to_string(ascending[first]);
    if (last > first) list += '-' + std::to_string(ascending[last]);
  }
  return list;
}

std::string cpu_list(const Cpus& cpus) {
  std::vector<int> numbers;
  for (size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (cpus[cpu]) numbers.push_back(static_cast<int>(cpu));
  }
  return range_list(numbers);
}

Cpus parse_cpu_list(std::string_view list) {
  Cpus cpus;
  for (const std::string& range : split(list, ',')) {
    const char* end = range.data() + range.size();
    size_t first = 0;
    const char* dash = std::from_chars(range.data(), end, first).ptr;
    size_t last = first;
    if (dash != end) std::from_chars(dash + 1, end, last);
    for (size_t cpu = first; cpu <= last && cpu < cpus.size(); ++cpu) cpus.set(cpu);
  }
  return cpus;
}

}  // namespace ferry
