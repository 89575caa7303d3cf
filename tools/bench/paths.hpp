// Finds out which paths Ferry's messages took.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace bench {

// This process's counters at one moment.
class Traffic {
 public:
  static constexpr size_t most_paths = 32;

  static Traffic now();
  // A set that ranks combine with OR.
  uint64_t paths_since(const Traffic& earlier) const;

 private:
  std::array<uint64_t, most_paths> messages_{}, bytes_{};
};

// Such as "shm+cma" or "staged+ucx".
std::string describe_paths(uint64_t paths);

}  // namespace bench
