#include "tensors.hpp"

#include <ferry/inspect.h>

#include "../ranks/interface/allocations.hpp"

namespace ranks {

void expect_to_stop_allocating(ferry_comm comm, const std::function<void()>& round, Where where) {
  uint64_t fewest = UINT64_MAX;
  for (uint64_t worst = 1, rounds = 0; worst > 0 && rounds < 40; ++rounds) {
    const uint64_t before = allocations_by_this_thread();
    round();
    fewest = std::min(fewest, allocations_by_this_thread() - before);
    expect_ok(ferry_all_reduce(comm, &fewest, &worst, 1, FERRY_UINT64, FERRY_MAX, nullptr), where);
  }
  if (fewest > 0) report_failure(std::to_string(fewest) + " allocations in the best round", where);
}

bool counts_allocations() {
  return !RANKS_SANITIZED && default_memory == Memory::host &&
         std::string(ferry_setting("FERRY_TRANSPORT")) == "auto";
}

}  // namespace ranks
