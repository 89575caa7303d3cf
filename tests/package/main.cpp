#include "../ranks/support/harness.hpp"

int main(int argc, char** argv) {
  ranks::start_harness(&argc, argv);
  return ranks::give_verdict(RUN_ALL_TESTS() == 0);
}
