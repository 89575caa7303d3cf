// More bytes than an int counts, and many more ranks than cores.
#include <memory>

#include "../support/process.hpp"
#include "job.hpp"

namespace ranks {
namespace {

DECLARE_JOB("Huge", .ranks = 2, .transports = "auto,ucx,mpi");

TEST(Huge, AMessageOverTwoGibibytes) {
  const Job job;
  constexpr size_t count = (size_t{1} << 28) + 1001;
  constexpr size_t stride = 100'003;
  // Untouched pages of the sender's cost no memory.
  const std::unique_ptr<uint64_t[], decltype(&std::free)> data(
      static_cast<uint64_t*>(std::calloc(count, sizeof(uint64_t))), std::free);
  ASSERT_TRUE(data);
  for (size_t i = 0; i < count && job.rank == 0; i += stride) data[count - 1 - i] = i + 1;

  expect_ok(ferry_broadcast(job.world, data.get(), count * 8, FERRY_BYTE, 0, nullptr));
  size_t wrong = 0;
  for (size_t i = 0; i < count; i += stride) wrong += data[count - 1 - i] != i + 1 ? 1 : 0;
  EXPECT_EQ(wrong, 0U);
}

DECLARE_JOB("Many", .ranks = 64, .transports = "auto");

TEST(Many, RanksWorkWithinTheMemoryBound) {
  const Job job;
  for (const Traits& traits : all_collectives) {
    SCOPED_TRACE(traits.name);
    for (const size_t count : {size_t{3}, size_t{300}}) {
      check_blocking(job.world, {.kind = traits.kind, .count = count});
    }
  }
  check_blocking(job.world, {.count = 100'000});
  EXPECT_GT(mapped_bytes("/memfd:ferry"), 0U);
  EXPECT_LE(mapped_bytes("/memfd:ferry"), 64 * (16 * MiB));
}

}  // namespace
}  // namespace ranks
