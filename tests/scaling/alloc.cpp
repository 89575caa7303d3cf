// ferry_alloc when its memory is full of holes that are too short for the next buffer.
#include <ferry/alloc.h>
#include <unistd.h>

#include <memory>

#include "bench.hpp"

namespace scaling {
namespace {

double time_fragmented(size_t holes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::vector<std::unique_ptr<size_t, decltype(&ferry_free)>> buffers;
  const auto allocate = [&](size_t bytes) {
    void* buffer = nullptr;
    must(ferry_alloc(bytes, &buffer));
    *static_cast<size_t*>(buffer) = buffers.size();
    buffers.emplace_back(static_cast<size_t*>(buffer), ferry_free);
  };
  return seconds_of([&] {
    if (rank != 0) return;
    for (size_t i = 0; i < 2 * holes; ++i) allocate(page);
    for (size_t i = 0; i < holes; ++i) must(ferry_free(buffers[2 * i].release()));
    for (size_t i = 0; i < holes; ++i) allocate(2 * page);
    for (size_t i = 0; i < buffers.size(); ++i) {
      require(!buffers[i] || *buffers[i] == i, "a buffer was overwritten");
      must(ferry_free(buffers[i].release()));
    }
  });
}

}  // namespace

void add_alloc_cases(Cases& cases) { cases.push_back({"alloc/fragmented", 500, time_fragmented}); }

}  // namespace scaling
