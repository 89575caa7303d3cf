#pragma once

#include <string>

#include "workload.hpp"

namespace ranks {

enum class Fault : uint8_t { none, kill, stop, leave, suspend, cut };

struct Options {
  Recipe recipe;
  uint64_t operations = 10'000;  // for each thread
  uint64_t threads = 1;
  Fault fault = Fault::none;
  std::string folder;  // where the ranks of a fault run leave word for each other
};

}  // namespace ranks
