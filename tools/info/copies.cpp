// Runs collectives for long enough that Ferry tries its ways to copy, and asks what it has found.
#include <ferry/inspect.h>

#include <chrono>
#include <cstring>

#include "report.hpp"
#include "topology/fields.hpp"

namespace info {
namespace {

using namespace std::chrono_literals;

// As a program would: it rewrites its input before each call.
void exercise(ferry_comm world, bool exchanges, size_t bytes) {
  std::vector<char> in(bytes);
  std::vector<char> out(bytes);
  const size_t block = bytes / static_cast<size_t>(ferry_size(world));
  const auto end = std::chrono::steady_clock::now() + 300ms;
  for (bool goes_on = true; goes_on;) {
    for (int call = 0; call < 16; ++call) {
      if (exchanges || ferry_rank(world) == 0) std::memset(in.data(), call, bytes);
      require(exchanges ? ferry_all_to_all(world, in.data(), out.data(), block, FERRY_BYTE, nullptr)
                        : ferry_broadcast(world, in.data(), bytes, FERRY_BYTE, 0, nullptr));
    }
    goes_on = std::chrono::steady_clock::now() < end;
    require(ferry_broadcast(world, &goes_on, 1, FERRY_BOOL, 0, nullptr));
  }
}

}  // namespace

void add_copies(Report& report, ferry_comm world) {
  for (const bool exchanges : {false, true}) {
    for (size_t bytes = 8 << 10; bytes <= 4 << 20; bytes *= 8) exercise(world, exchanges, bytes);
  }
  size_t length = 0;
  require(ferry_copy_ways(nullptr, 0, &length));
  std::vector<char> text(2 * length + 1);  // other ranks may still be adding lines
  require(ferry_copy_ways(text.data(), text.size(), nullptr));
  for (const std::string& line : ferry::split(text.data(), '\n')) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos)
      report.copies.push_back({line.substr(0, colon), line.substr(colon + 2)});
  }
  if (report.copies.empty())
    report.job_warnings.emplace_back("--copies needs two ranks that share memory on rank 0's node");
}

}  // namespace info
