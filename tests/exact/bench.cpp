// usage: mpiexec -bind-to core -n 2 exact-bench [TERMS]
//
// Times exact sums and dot products of that many doubles on each rank, a million by default, beside
// a plain ordered loop and an all_reduce.
#include <ferry/ferry.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>

namespace {

using Call = std::function<void()>;

void compare(ferry::communicator& world, const char* title, const Call& exact, const Call& plain) {
  const auto microseconds = [&](const Call& call) {
    world.barrier();
    const auto start = std::chrono::steady_clock::now();
    call();
    const std::chrono::duration<double, std::micro> own = std::chrono::steady_clock::now() - start;
    return world.all_reduce(own.count(), FERRY_MAX);
  };
  std::vector<std::array<double, 3>> pairs(41);
  for (auto& [ratio, of_exact, of_plain] : pairs) {
    of_exact = microseconds(exact);
    of_plain = microseconds(plain);
    ratio = of_exact / of_plain;
  }
  std::sort(pairs.begin(), pairs.end());
  const auto [ratio, of_exact, of_plain] = pairs[pairs.size() / 2];
  if (world.rank() == 0)
    std::printf("%-28s exact %9.1f us, plain %9.1f us: %.2f times\n", title, of_exact, of_plain,
                ratio);
}

void compare_all(size_t count) {
  ferry::session session;
  ferry::communicator& world = session.world();
  std::mt19937_64 random(static_cast<uint64_t>(world.rank()));
  std::normal_distribution<double> normal;
  std::vector<double> x(count), y(count);
  double result = 0;
  for (const int binades : {0, 1, 600}) {
    const auto term = [&] {
      return binades == 0
                 ? 1.5
                 : std::ldexp(normal(random),
                              static_cast<int>(random() % unsigned(binades)) - binades / 2);
    };
    std::generate(x.begin(), x.end(), term);
    std::generate(y.begin(), y.end(), term);
    const std::string terms = binades == 0   ? "equal terms"
                              : binades == 1 ? "normal terms"
                                             : "terms of any size";
    compare(
        world, ("sum, " + terms).c_str(),
        [&] {
          world.sum_exact(x, {&result, 1});
        },
        [&] { result = world.all_reduce(std::accumulate(x.begin(), x.end(), 0.0), FERRY_SUM); });
    compare(
        world, ("dot, " + terms).c_str(), [&] { world.dot_exact(x, y, result); },
        [&] {
          result =
              world.all_reduce(std::inner_product(x.begin(), x.end(), y.begin(), 0.0), FERRY_SUM);
        });
  }
}

}  // namespace

int main(int argc, char** argv) try {
  compare_all(argc > 1 ? std::stoul(argv[1]) : 1'000'000);
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "exact-bench: %s\n", error.what());
  return 1;
}
