#include <ferry/ferry.hpp>

#include <cstdio>

int main() try {
  ferry::session session;
  const ferry::communicator& world = session.world();
  const int sum = world.all_reduce(world.rank() + 20, FERRY_SUM);
  if (world.rank() == 0) std::printf("sum %d\n", sum);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
