#include "tensors.hpp"

#include <ferry/debug.h>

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

bool counts_allocations(ferry_comm comm) {
  check_blocking(comm, {.kind = Kind::all_to_all});
  uint64_t networked = messages_by("ucx") + messages_by("mpi");
  expect_ok(ferry_all_reduce(comm, &networked, &networked, 1, FERRY_UINT64, FERRY_MAX, nullptr));
  return !RANKS_SANITIZED && default_memory == Memory::host && networked == 0 &&
         ferry_get_debug_level() == FERRY_DEBUG_OFF;
}

}  // namespace ranks
