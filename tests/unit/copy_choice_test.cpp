#include "message/paths/copy_choice.hpp"

#include <gtest/gtest.h>

namespace ferry {
namespace {

TEST(CopyChoice, AsksOfEachSideOnlyWhatItCanDo) {
  for (unsigned bits = 0; bits < 1U << 12; ++bits) {
    SCOPED_TRACE(bits);
    const auto bit = [&](int place) { return (bits >> place & 1) != 0; };
    const CopyOptions options{300'001, bit(0), bit(1), bit(2), bit(3),  bit(4), bit(5),
                              bit(6),  bit(7), bit(8), bit(9), bit(10), bit(11)};
    const CopyChoice choice = choose_copy(options);
    if (!choice.single_copy) continue;
    ASSERT_LE(choice.read_bytes, options.bytes);
    const bool reads = choice.read_bytes > 0;
    const bool writes = choice.read_bytes < options.bytes;
    EXPECT_TRUE(!reads || options.reader_maps || options.kernel_copies);
    EXPECT_TRUE(!writes || options.writer_maps || options.kernel_copies);
    // A mapped share is reduced as it is read, and a written one would be left as it came.
    EXPECT_FALSE(options.reduces && options.reader_maps && writes);
    // That can take twice as long as the slots do.
    EXPECT_FALSE(reads && options.far && !options.kernel_copies && !options.forced);
    // So can plain stores that fetch each line from afar.
    const bool fetches =
        writes && choice.writers_stores == Stores::plain && !options.writes_unfetched;
    EXPECT_FALSE(fetches && options.far && !options.kernel_copies && !options.forced);
  }
}

}  // namespace
}  // namespace ferry
