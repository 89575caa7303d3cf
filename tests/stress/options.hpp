#pragma once

#include <string>

#include "workload.hpp"

namespace ranks {

struct Options {
  Recipe recipe;
  uint64_t operations = 10'000;  // for each thread
  uint64_t threads = 1;
  int fault = 0;       // SIGKILL or SIGSTOP
  std::string folder;  // where the ranks of a fault run leave word for each other
};

}  // namespace ranks
