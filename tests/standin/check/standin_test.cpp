// Holds the driver on the library path to the rules that the stand-in enforces. A real driver
// should pass too, which checks the stand-in's fidelity; it skips the suite StandinOnly.
#include <cstdio>

#include "fixture.hpp"

int main(int argc, char** argv) try {
  if (argc == 2 && std::string(argv[1]) == "--exporter") return checks::run_exporter();
  testing::InitGoogleTest(&argc, argv);
  // A forked child would lack the driver's threads.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "standin-test: %s\n", error.what());
  return 1;
}
