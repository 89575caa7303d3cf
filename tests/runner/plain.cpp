// Tests with known outcomes under GoogleTest's own main, for tests/runner/check.
#include <gtest/gtest.h>
#include <unistd.h>

TEST(Plain, Passes) { SUCCEED(); }

TEST(Plain, Skips) { GTEST_SKIP() << "needs a unicorn"; }

TEST(Plain, Exits) { _exit(0); }
