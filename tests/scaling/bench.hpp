// What the cases of scaling-bench share.
#pragma once

#include <ferry.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace scaling {

// Runs a case at one size on both ranks, checks its results, and returns the seconds it took.
using Measure = std::function<double(size_t size)>;

struct Case {
  std::string name;
  size_t size;  // it also runs at ten times this
  Measure ferry;
  Measure mpi = nullptr;
  bool has_x10 = true;  // whether NAME/x10 follows, which runs at 10 and 100 times the size
};
using Cases = std::vector<Case>;

void add_message_cases(Cases& cases);
void add_batch_cases(Cases& cases);
void add_communicator_cases(Cases& cases);
void add_alloc_cases(Cases& cases);
void add_store_cases(Cases& cases);

// main sets FERRY_EAGER_LIMIT to this, so that many messages above the limit fit in memory.
inline constexpr size_t eager_limit = 4096;

inline ferry_comm world = nullptr;
inline int rank = 0;
inline int peer = 0;

// Both end the job on failure.
void require(bool holds, const char* what);
void must(ferry_status status);

// Starts `work` on both ranks together, and returns this rank's time.
double seconds_of(const std::function<void()>& work);

}  // namespace scaling
