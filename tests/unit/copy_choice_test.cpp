#include "message/paths/copy_choice.hpp"

#include <gtest/gtest.h>

namespace ferry {
namespace {

TEST(CopyChoice, AsksOfEachSideOnlyWhatItCanDo) {
  for (unsigned bits = 0; bits < 1U << 8; ++bits) {
    SCOPED_TRACE(bits);
    const auto bit = [&](int place) { return (bits >> place & 1) != 0; };
    const CopyOptions options{300'001, bit(0), bit(1), bit(2), bit(3), bit(4), bit(5)};
    const std::optional<size_t> share = bytes_to_read(static_cast<CopyRoute>(bits >> 6), options);
    if (!share) continue;
    ASSERT_LE(*share, options.bytes);
    const bool reads = *share > 0;
    const bool writes = *share < options.bytes;
    EXPECT_TRUE(!reads || options.reader_maps || options.kernel_copies);
    EXPECT_TRUE(!writes || options.writer_maps || options.kernel_copies);
    // A mapped share is reduced as it is read, and a written one would be left as it came.
    EXPECT_FALSE(options.reduces && options.reader_maps && writes);
    // The sender would write the payload once for each reader.
    EXPECT_FALSE(options.published && writes);
  }
}

}  // namespace
}  // namespace ferry
