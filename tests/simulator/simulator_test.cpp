// The simulator catches plans that are broken on purpose.
#include "expect.hpp"

namespace ferry::simulator {
namespace {

constexpr size_t count = 4;

// Why the simulator refuses a plan for a half-precision call, or "sound".
std::string verdict(Operation operation, const std::function<void(Plan&, int peer)>& write,
                    InPlace in_place = InPlace::none, size_t elements = count) {
  Scenario scenario{operation, Algorithm::automatic, 2, elements, FERRY_FLOAT16};
  scenario.in_place = in_place;
  try {
    simulate(scenario, [&](const Call& call, const Tuning&, size_t, Plan& plan) {
      plan.reset(call.dtype);
      write(plan, 1 - call.rank);
      plan.end_round();
      return false;
    });
  } catch (const Violation& violation) {
    return violation.what();
  }
  return "sound";
}

testing::AssertionResult says(const std::string& verdict, const char* words) {
  return testing::AssertionResult(verdict.find(words) != std::string::npos) << verdict;
}

Slice exchange_into(Plan& plan, int peer, Slice target) {
  const Slice landing = plan.scratch(Form::input, count);
  plan.send(peer, plan.in(), count);
  plan.receive_reduce(peer, target, plan.in(), landing, count);
  return landing;
}

void exchange(Plan& plan, int peer) { exchange_into(plan, peer, plan.out()); }

// The verdict on a sound all_reduce with steps added to its round, or in a round of their own.
std::string with_steps(const std::function<void(Plan&, int peer, Slice landing)>& write) {
  return verdict(Operation::all_reduce, [&](Plan& plan, int peer) {
    write(plan, peer, exchange_into(plan, peer, plan.out()));
  });
}

TEST(Simulator, AcceptsASoundPlan) { EXPECT_EQ(verdict(Operation::all_reduce, exchange), "sound"); }

TEST(Simulator, CatchesSendsThatWaitForEachOther) {
  const auto send_first = [](Plan& plan, int peer) {
    plan.send(peer, plan.in(), count);
    plan.end_round();
    plan.receive_reduce(peer, plan.out(), plan.in(), plan.scratch(Form::input, count), count);
  };
  EXPECT_TRUE(says(verdict(Operation::all_reduce, send_first), "deadlock"));
}

TEST(Simulator, CatchesBadMessages) {
  const auto stray = [](Plan& plan, int peer, Slice) { plan.send(peer, plan.in(), 0); };
  EXPECT_TRUE(says(with_steps(stray), "unmatched"));
  const auto to_self = [](Plan& plan, int peer, Slice) { plan.send(1 - peer, plan.in(), 0); };
  EXPECT_TRUE(says(with_steps(to_self), "bad peer"));
  const auto unequal = [](Plan& plan, int peer, Slice) {
    plan.send(peer, plan.in(), 1);
    plan.receive(peer, plan.scratch(Form::input, 2), 2);
  };
  EXPECT_TRUE(says(with_steps(unequal), "another size"));
  const auto misnamed = [](Plan& plan, int peer, Slice) {
    plan.send(peer, plan.in(), 1);
    plan.receive(peer, plan.scratch(Form::result, 1), 1);
  };
  EXPECT_TRUE(says(with_steps(misnamed), "another form"));
}

TEST(Simulator, CatchesHazards) {
  EXPECT_TRUE(says(verdict(Operation::all_reduce, exchange, InPlace::all), "hazard"));
  const auto reads_early = [](Plan& plan, int, Slice) {
    plan.copy(plan.scratch(Form::result, count), plan.out(), count);
  };
  EXPECT_TRUE(says(with_steps(reads_early), "hazard"));
  const auto writes_landing = [](Plan& plan, int, Slice landing) {
    plan.copy(landing, plan.in(), count);
  };
  EXPECT_TRUE(says(with_steps(writes_landing), "hazard"));
}

TEST(Simulator, CatchesBadAccesses) {
  const auto overruns = [](Plan& plan, int peer) { exchange_into(plan, peer, plan.out(1)); };
  EXPECT_TRUE(says(verdict(Operation::all_reduce, overruns), "out of bounds"));
  const auto reads_landing = [](Plan& plan, int, Slice landing) {
    plan.end_round();
    plan.convert(plan.out(), landing, count);
  };
  EXPECT_TRUE(says(with_steps(reads_landing), "undefined"));
  const auto writes_input = [](Plan& plan, int, Slice) {
    plan.end_round();
    plan.copy(plan.in(), plan.in(1), 1);
  };
  EXPECT_TRUE(says(with_steps(writes_input), "writes its input"));
  const auto greedy = [](Plan& plan, int, Slice) { plan.scratch(Form::input, 16 * MiB); };
  EXPECT_TRUE(says(with_steps(greedy), "too much scratch"));
}

TEST(Simulator, CatchesWrongArithmetic) {
  const auto own_alone = [](Plan& plan, int) { plan.convert(plan.out(), plan.in(), count); };
  EXPECT_TRUE(says(verdict(Operation::all_reduce, own_alone), "wrong result"));
  const auto own_twice = [](Plan& plan, int peer) {
    const Slice sum = plan.scratch(Form::partial, count);
    exchange_into(plan, peer, sum);
    plan.end_round();
    plan.reduce(plan.out(), sum, plan.in(), count);
  };
  EXPECT_TRUE(says(verdict(Operation::all_reduce, own_twice), "wrong result"));
  const auto rounds_twice = [](Plan& plan, int, Slice) {
    plan.end_round();
    plan.convert(plan.out(), plan.out(), count);
  };
  EXPECT_TRUE(says(with_steps(rounds_twice), "arithmetic on a result"));
}

TEST(Simulator, CatchesMisplacedBlocks) {
  const auto swapped = [](Plan& plan, int peer) {
    plan.send(peer, plan.in(), count);
    plan.receive(peer, plan.out(peer == 0 ? count : 0), count);
    plan.copy(plan.out(peer == 0 ? 0 : count), plan.in(), count);
  };
  EXPECT_TRUE(says(verdict(Operation::all_gather, swapped), "wrong result"));
}

TEST(Simulator, CatchesSilence) {
  const auto nothing = [](Plan&, int) {};
  EXPECT_TRUE(says(verdict(Operation::barrier, nothing, InPlace::none, 0), "never hears"));
  EXPECT_TRUE(says(verdict(Operation::all_reduce, nothing, InPlace::none, 0), "never hears"));
}

TEST(Simulator, CatchesRanksThatAddInDifferentOrders) {
  const auto own_first = [](const Call& call, const Tuning&, size_t, Plan& plan) {
    plan.reset(call.dtype);
    const Slice others = plan.scratch(Form::input, 2);
    const Slice sum = plan.scratch(Form::partial, 1);
    for (const int distance : {1, 2}) {
      const int peer = (call.rank + distance) % 3;
      plan.send(peer, plan.in(), 1);
      plan.receive(peer, plan.after(others, static_cast<size_t>(distance) - 1), 1);
    }
    plan.end_round();
    plan.reduce(sum, plan.in(), others, 1);
    plan.reduce(plan.out(), sum, plan.after(others, 1), 1);
    plan.end_round();
    return false;
  };
  try {
    simulate({Operation::all_reduce, Algorithm::automatic, 3, 1}, own_first);
    FAIL() << "accepted";
  } catch (const Violation& violation) {
    EXPECT_TRUE(says(violation.what(), "another order"));
  }
}

}  // namespace
}  // namespace ferry::simulator
