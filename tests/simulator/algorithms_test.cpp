// Every algorithm, for each of its operations, is sound at any rank count.
#include <array>

#include "expect.hpp"

namespace ferry::simulator {
namespace {

struct Method {
  Algorithm algorithm;
  Operation operation;
};

// Whether each rank's plan has a step for every other rank.
bool is_quadratic(Method method) {
  switch (method.algorithm) {
    case Algorithm::pairwise:
    case Algorithm::ring: return true;
    case Algorithm::hierarchical:
      return method.operation == Operation::all_to_all ||
             method.operation == Operation::all_to_allv ||
             method.operation == Operation::all_gatherv ||
             method.operation == Operation::reduce_scatterv;
    case Algorithm::bruck: return method.operation == Operation::all_to_all;
    case Algorithm::publish: return method.operation != Operation::broadcast;
    default: return false;
  }
}

std::vector<Method> methods(const std::function<bool(Method)>& wanted) {
  std::vector<Method> all;
  for (size_t i = 0; i < algorithm_count; ++i) {
    for (const Operation operation : collectives()) {
      const Method method{static_cast<Algorithm>(i), operation};
      const bool exists = find_builder(method.algorithm, operation) != nullptr;
      if (exists && operation != Operation::split && wanted(method)) all.push_back(method);
    }
  }
  return all;
}

class EveryAlgorithm : public testing::TestWithParam<Method> {
 protected:
  // Everything but the size and the count varies with the seed.
  static Scenario scenario(int size, size_t count, uint64_t seed) {
    constexpr std::array<ferry_dtype, 5> dtypes = {FERRY_FLOAT8_E4M3, FERRY_FLOAT16, FERRY_FLOAT64,
                                                   FERRY_BFLOAT16, FERRY_COMPLEX128};
    seed = mix(seed * 10007 + static_cast<uint64_t>(size));
    const auto pick = [&seed](int choices) {
      seed = mix(seed);
      return static_cast<int>(seed % static_cast<uint64_t>(choices));
    };
    Scenario scenario{GetParam().operation, GetParam().algorithm, size, count};
    scenario.dtype = dtypes[static_cast<size_t>(pick(dtypes.size()))];
    scenario.root = pick(size);
    scenario.in_place = static_cast<InPlace>(pick(3));
    scenario.seed = seed;
    if (scenario.operation == Operation::barrier) {
      scenario.count = 0;
      scenario.dtype = FERRY_BYTE;
    }
    if (scenario.algorithm == Algorithm::hierarchical) {
      const int share = 1 + pick(std::min(size, 200));
      const std::array<Localities, 3> placements = {
          in_blocks_of(share, size), round_robin(share, size), at_random(share, size, seed)};
      scenario.localities = placements[static_cast<size_t>(pick(placements.size()))];
      vary_within_nodes(scenario.localities, seed);
    }
    return scenario;
  }

  // Whether a buffer holds a block for each rank, so that data grows with their square.
  static bool has_blocks() {
    const Arguments arguments = arguments_of({GetParam().operation}, 0);
    return arguments.in_has_all || arguments.out_has_all;
  }

  static void prove_at_scale(int size) {
    const bool needs_pieces = !has_blocks() && GetParam().algorithm != Algorithm::doubling;
    Scenario large = scenario(size, needs_pieces ? static_cast<size_t>(size) + 3 : 1, 0);
    large.in_place = InPlace::some;
    prove(large);
  }
};

TEST_P(EveryAlgorithm, From1To70Ranks) {
  for (int size = 1; size <= 70; ++size) {
    const auto ranks = static_cast<size_t>(size);
    prove(scenario(size, 0, 0));
    prove(scenario(size, 1, 1));
    prove(scenario(size, has_blocks() ? 3 : 2 * ranks + 1, 2));

    Scenario in_passes = scenario(size, has_blocks() ? 19 : 300 + ranks, 3);
    in_passes.segment_bytes = 256;
    prove(in_passes);
  }
}

TEST_P(EveryAlgorithm, EveryRootAndWayOfBeingInPlace) {
  for (int size = 1; size <= 9; ++size) {
    for (int root = 0; root < size; ++root) {
      for (const InPlace in_place : {InPlace::none, InPlace::all, InPlace::some}) {
        for (const size_t count : {0U, 5U, 150U}) {
          Scenario small = scenario(size, count, static_cast<uint64_t>(root) + count);
          small.root = root;
          small.in_place = in_place;
          small.segment_bytes = 256;
          prove(small);
        }
      }
    }
  }
}

// More ranks than a window has peers, or a segment elements, or an all_to_all's pass turns.
TEST_P(EveryAlgorithm, TinySegmentsAt260Ranks) {
  Scenario crowded = scenario(260, 2, 0);
  crowded.segment_bytes = 256;
  prove(crowded);
}

TEST_P(EveryAlgorithm, LongVectorsAndOddSegments) {
  for (const int size : {2, 3, 4, 7}) {
    Scenario wide = scenario(size, has_blocks() ? 2'001 : 9'001, 0);
    wide.segment_bytes = 10'000;
    prove(wide);
  }
}

TEST_P(EveryAlgorithm, GpusAddInTheOrderOfHosts) {
  for (const int size : {2, 3, 4, 6, 8, 16, 17, 35}) {
    for (const size_t count : {size_t{7}, size_t{70}, size_t{has_blocks() ? 300U : 5003U}}) {
      Scenario varied = scenario(size, count, count);
      if (!varied.localities.empty() && count != 70) varied.localities = in_blocks_of(2, size);
      varied.segment_bytes = 256;
      const Report on_hosts = prove(varied);
      for (const OnDevice on_device : {OnDevice::some, OnDevice::all}) {
        varied.on_device = on_device;
        const Report report = prove(varied);
        EXPECT_EQ(report.order_digest, on_hosts.order_digest) << describe(varied);
        EXPECT_LE(report.passes, on_hosts.passes) << describe(varied);
      }
    }
  }
}

TEST_P(EveryAlgorithm, CountsBeyond32Bits) {
  Scenario huge = scenario(5, (size_t{1} << 32) + 7, 0);
  huge.segment_bytes = 512 * MiB;
  huge.follows_data = false;
  prove(huge);
}

TEST_P(EveryAlgorithm, At1000Ranks) { prove_at_scale(1000); }

class AtScale : public EveryAlgorithm {};

TEST_P(AtScale, At4096Ranks) { prove_at_scale(4096); }

std::string name_of(const testing::TestParamInfo<Method>& method) {
  return join(algorithm_name(method.param.algorithm), "_", operation_name(method.param.operation));
}

INSTANTIATE_TEST_SUITE_P(Simulated, EveryAlgorithm,
                         testing::ValuesIn(methods([](Method) { return true; })), name_of);
INSTANTIATE_TEST_SUITE_P(Simulated, AtScale, testing::ValuesIn(methods(std::not_fn(is_quadratic))),
                         name_of);
// These take minutes between them, so they run only with --gtest_also_run_disabled_tests.
INSTANTIATE_TEST_SUITE_P(DISABLED_Quadratic, AtScale, testing::ValuesIn(methods(is_quadratic)),
                         name_of);

}  // namespace
}  // namespace ferry::simulator
