// The automatic choice, FERRY_ALGORITHM, and what the planner promises beyond being right.
#include "collective/choice.hpp"
#include "collective/families.hpp"
#include "expect.hpp"

namespace ferry::simulator {
namespace {

using enum Operation;

Call call_of(Operation operation, int size, size_t bytes, bool shared_memory) {
  Call call;
  call.operation = operation;
  call.size = size;
  call.count = bytes;
  call.shared_memory = shared_memory;
  return call;
}

std::vector<Verb> verbs_of(const Call& call) {
  Plan plan;
  EXPECT_FALSE(build_plan(call, {}, 0, plan)) << "more than one pass";
  std::vector<Verb> verbs;
  for (const Step& step : plan.steps()) verbs.push_back(step.verb);
  return verbs;
}

struct Threshold {
  Operation operation;
  int size;
  bool shared_memory;
  size_t bytes;
  Algorithm up_to;
  Algorithm above;
};

TEST(Choice, BothSidesOfEachThreshold) {
  using A = Algorithm;
  using namespace limit;
  constexpr int many = few_ranks + 1;
  const std::vector<Threshold> thresholds = {
      {broadcast, 5, false, short_vector_bytes, A::tree, A::scatter_gather},
      {broadcast, 11, false, tree::wide_tree_bytes, A::tree, A::tree},
      {scatter, many, false, tiny_block_bytes, A::tree, A::linear},
      {gather, many, false, tiny_block_bytes, A::tree, A::linear},
      {all_gather, 4, false, small_block_bytes, A::doubling, A::ring},
      {all_gather, 5, false, small_block_bytes, A::bruck, A::ring},
      {all_to_all, many, false, tiny_block_bytes, A::bruck, A::pairwise},
      {reduce, 5, true, short_vector_bytes, A::tree, A::halving},
      {all_reduce, 2, true, pair_exchange_bytes, A::doubling, A::halving},
      {all_reduce, 4, true, publish::whole_inputs_bytes / 4, A::publish, A::publish},
      {all_reduce, 5, false, short_vector_bytes, A::doubling, A::halving},
      {all_reduce, 5, false, 5 * small_block_bytes, A::halving, A::ring},
      {all_reduce, many, true, many * small_block_bytes, A::halving, A::publish},
      {reduce_scatter, 32, true, short_vector_bytes / 32, A::ordered, A::pairwise},
      {reduce_scatter, 5, true, pairwise::wide_round_bytes, A::pairwise, A::pairwise},
  };
  for (const Threshold& threshold : thresholds) {
    for (const size_t bytes : {threshold.bytes, threshold.bytes + sizeof(double)}) {
      Scenario scenario{threshold.operation, A::automatic, threshold.size, bytes / sizeof(double)};
      scenario.shared_memory = threshold.shared_memory;
      scenario.in_place = InPlace::some;
      prove(scenario);
      const Call call = call_of(scenario.operation, scenario.size, bytes, scenario.shared_memory);
      EXPECT_EQ(algorithm_for(call, {}),
                bytes == threshold.bytes ? threshold.up_to : threshold.above)
          << describe(scenario);
    }
  }
}

TEST(Choice, ServesEveryOperationEverywhere) {
  for (const Operation operation : collectives()) {
    for (const int size : {1, 2, 3, 8, 9, limit::few_ranks, limit::few_ranks + 1, 40}) {
      for (const int nodes : {0, 1, 3, size}) {
        for (const size_t count : {0U, 3U, 130U}) {
          Scenario scenario{operation, Algorithm::automatic, size,
                            operation == barrier ? 0 : count};
          scenario.root = size / 2;
          scenario.in_place = InPlace::some;
          scenario.shared_memory = nodes == 1;
          if (nodes > 0) scenario.localities = round_robin(nodes, size);
          scenario.seed = count;
          prove(scenario);
        }
      }
    }
  }
}

TEST(TwoRanks, MoveDataInOneRound) {
  using enum Verb;
  using Verbs = std::vector<Verb>;
  for (const size_t bytes : {size_t{8}, 4 * MiB}) {
    const auto verbs = [&](Operation operation) {
      return verbs_of(call_of(operation, 2, bytes, true));
    };
    EXPECT_EQ(verbs(broadcast), (Verbs{send, end_round}));
    EXPECT_EQ(verbs(scatter), (Verbs{send, copy, end_round}));
    EXPECT_EQ(verbs(gather), (Verbs{receive, copy, end_round}));
    EXPECT_EQ(verbs(all_gather), (Verbs{send, receive, copy, end_round}));
    EXPECT_EQ(verbs(all_to_all), (Verbs{send, receive, copy, end_round}));
  }
  EXPECT_EQ(verbs_of(call_of(all_to_all, 2, 8 * MiB, true)),
            (Verbs{send, send, receive, receive, copy, end_round}));
}

TEST(TwoRanks, ReduceWithoutNeedlessCopies) {
  using enum Verb;
  using Verbs = std::vector<Verb>;
  Call small = call_of(all_reduce, 2, limit::pair_exchange_bytes, true);
  Call large = call_of(all_reduce, 2, limit::pair_exchange_bytes + 1, true);
  const Verbs by_halves = {send, receive_reduce, end_round, send, receive, end_round};
  EXPECT_EQ(verbs_of(small), (Verbs{send, receive_reduce, end_round}));
  EXPECT_EQ(verbs_of(large), by_halves);
  small.in_place = large.in_place = true;
  EXPECT_EQ(verbs_of(small), (Verbs{send, receive_reduce, end_round, copy, end_round}));
  EXPECT_EQ(verbs_of(large), by_halves);
}

TEST(FewRanksOnANode, SmallCallsTakeOneRound) {
  for (const Operation operation :
       {barrier, broadcast, scatter, gather, all_gather, all_to_all, all_reduce, reduce_scatter}) {
    Scenario scenario{operation, Algorithm::automatic, 8, operation == barrier ? 0U : 16U};
    scenario.shared_memory = true;
    EXPECT_EQ(prove(scenario).rounds, 1) << describe(scenario);
  }
}

// ((0 + 1) + (2 + 3)) + ..., written apart from the algorithm.
uint32_t pairwise_order(int size) {
  std::vector<Value> terms(static_cast<size_t>(size));
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = input_value(static_cast<int>(i), 0, 0);
  for (size_t width = 1; width < terms.size(); width *= 2) {
    for (size_t i = 0; i + width < terms.size(); i += 2 * width) {
      terms[i] = combine(terms[i], terms[i + width]);
    }
  }
  return terms[0].order;
}

TEST(Ordered, IgnoresSizeOffsetRootAndPlacement) {
  for (const int size : {2, 3, 6, 7, 16, 21}) {
    for (const Operation operation : {reduce, all_reduce, reduce_scatter, reduce_scatterv}) {
      for (const size_t count : {5U, 70U, 600U}) {
        Scenario scenario{operation, Algorithm::ordered, size, count};
        scenario.root = static_cast<int>(count) % size;
        scenario.segment_bytes = count == 70 ? 256 : MiB;
        scenario.localities = at_random(3, size, count);
        EXPECT_EQ(prove(scenario).orders, std::set{pairwise_order(size)}) << describe(scenario);
      }
    }
  }
  EXPECT_GT(prove({all_reduce, Algorithm::ring, 6, 70}).orders.size(), 1) << "the hash is blind";
}

Algorithm forced_for(Operation operation, std::string_view setting) {
  Tuning tuning;
  tuning.force(setting);
  return tuning.forced[static_cast<size_t>(operation)];
}

std::string refusal(std::string_view setting) {
  Tuning tuning;
  try {
    tuning.force(setting);
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), FERRY_ERR_INVALID);
    EXPECT_EQ(tuning.forced, Tuning{}.forced);
    return error.what();
  }
  return "accepted";
}

TEST(Force, ReadsWhatPeopleType) {
  EXPECT_EQ(forced_for(all_reduce, "ring"), Algorithm::ring);
  EXPECT_EQ(forced_for(broadcast, "ring"), Algorithm::automatic);
  EXPECT_EQ(forced_for(broadcast, " Scatter-Gather "), Algorithm::scatter_gather);
  EXPECT_EQ(forced_for(all_reduce, "ALL-REDUCE = Ring, broadcast=tree,"), Algorithm::ring);
  EXPECT_EQ(forced_for(all_gather, "allreduce=ring"), Algorithm::automatic);
  EXPECT_EQ(forced_for(all_reduce, "ring, all_reduce=auto"), Algorithm::automatic);
  EXPECT_EQ(forced_for(all_reduce, "auto"), Algorithm::automatic);
  EXPECT_EQ(forced_for(all_reduce, " "), Algorithm::automatic);
}

TEST(Force, NamesTheValidChoices) {
  EXPECT_EQ(refusal("ring,rng"),
            "FERRY_ALGORITHM: 'rng' is not an algorithm; use one of auto, tree, scatter_gather, "
            "doubling, bruck, pairwise, ring, halving, linear, publish, ordered, hierarchical");
  EXPECT_EQ(refusal("scatter=ring"),
            "FERRY_ALGORITHM: 'ring' is not an algorithm for scatter; use one of auto, tree, "
            "linear, hierarchical");
  EXPECT_NE(
      refusal("bcast=tree").find("'bcast' is not a collective; use one of barrier, broadcast"),
      std::string::npos);
  EXPECT_NE(refusal("reduce=").find("'' is not an algorithm for reduce"), std::string::npos);
}

TEST(Force, OverridesTheChoice) {
  Tuning tuning;
  tuning.force("hierarchical, all_reduce=ring");
  EXPECT_EQ(algorithm_for(call_of(all_reduce, 4, 8, true), tuning), Algorithm::ring);
  EXPECT_EQ(algorithm_for(call_of(broadcast, 4, 8, true), tuning), Algorithm::publish);
}

TEST(OnGpus, ALongCallTakesFewRounds) {
  const auto rounds = [](Operation operation, Localities nodes, OnDevice on_device) {
    Scenario scenario{operation, Algorithm::automatic, 8, 64 * MiB / 4, FERRY_FLOAT32};
    scenario.shared_memory = nodes.empty();
    scenario.localities = std::move(nodes);
    scenario.follows_data = false;
    scenario.on_device = on_device;
    return prove(scenario).rounds;
  };
  // Two parts of 4 MiB for each peer, through three stages.
  EXPECT_EQ(rounds(Operation::all_reduce, {}, OnDevice::all), 4);
  for (const Operation operation :
       {Operation::all_reduce, Operation::reduce, Operation::reduce_scatter, Operation::scan}) {
    for (const Localities& nodes : {Localities(), in_blocks_of(4, 8)}) {
      EXPECT_LE(5 * rounds(operation, nodes, OnDevice::all),
                rounds(operation, nodes, OnDevice::none))
          << operation_name(operation);
    }
  }
}

}  // namespace
}  // namespace ferry::simulator
