#include "job.hpp"

namespace ferry::test {
namespace {

constexpr Signature sum_of_8{8, 0, 0, Operation::all_reduce, FERRY_INT8, FERRY_SUM};
constexpr Signature sum_of_9{9, 0, 0, Operation::all_reduce, FERRY_INT8, FERRY_SUM};

void start_call(Rank& rank, const Signature& call) {
  ++rank.world->calls.posted;
  rank.world->calls.start(call);
}

TEST(Failures, ReachEveryMemberAndSpareOtherCommunicators) {
  Job job(3);
  const std::vector<Context*> other = job.duplicate();
  Data in(8);
  const Receive& on_world = job[2].receive(in, {1});
  const Receive& on_other = job[2].receive(in, {1, 0, other[2]});
  job[0].health.failures.fail(*job[0].world, {FERRY_ERR_TIMEOUT, "the first"});
  job[0].health.failures.fail(*job[0].world, {FERRY_ERR_SYSTEM, "the second"});
  job.run();
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_EQ(job[rank].world->failure.status, FERRY_ERR_TIMEOUT);
    EXPECT_EQ(job[rank].world->failure.text, "the first");
    EXPECT_TRUE(job[rank].health.failures.missed_a_rank);
  }
  EXPECT_EQ(on_world.outcome, Outcome::aborted);
  EXPECT_EQ(on_other.outcome, Outcome::open);
}

TEST(Failures, AreRepeatedToWhoeverAsksEvenAfterTheContextHasClosed) {
  Job job(2);
  job[0].health.failures.fail(*job[0].world, {FERRY_ERR_SYSTEM, "untold"}, Tell::nobody);
  job[0].health.close(*job[0].world);
  job[1].health.queries.ask(*job[1].world, 0);
  job.run();
  EXPECT_EQ(job[1].world->failure.text, "untold");
}

TEST(Deaths, AnErrorOfTheLinkBlamesThePeer) {
  Job job(3);
  job[0].network.report_error(2, false);
  job.run();
  EXPECT_TRUE(says(job[1].world->failure, "rank 2 of \"world\" cannot be reached"));
  EXPECT_EQ(job[0].network.disconnected, std::set{2});
  EXPECT_EQ(job[0].network.checked_for_death, std::set{2});
}

TEST(Deaths, ALocalErrorBlamesThisRank) {
  Job job(3);
  job[0].network.report_error(2, true);
  job.run();
  EXPECT_EQ(job[1].world->failure.status, FERRY_ERR_SYSTEM);
  EXPECT_TRUE(says(job[1].world->failure, "rank 0 of \"world\": UCX failed on this rank"));
}

TEST(Deaths, ARankThatHasSaidItIsLeavingFailsNothing) {
  Job job(2);
  job[1].health.announce_leaving();
  job.run();
  job[0].network.report_error(1, false);
  job.run();
  EXPECT_FALSE(job[0].world->failure);
}

TEST(Heartbeats, SilenceCountsOnlyWhileTheApplicationWaits) {
  Job job(2);
  Data in(8);
  job[0].receive(in, {1});
  const auto beat_for_a_minute = [&](bool application_waits) {
    for (int i = 0; i < 60; ++i) {
      job[0].health.heartbeats.beat(1s, application_waits);
      job.run();
    }
  };
  beat_for_a_minute(true);
  EXPECT_GT(job[1].network.count_sent(Kind::pong), 0U);
  job[1].network.is_cut = true;
  beat_for_a_minute(false);
  EXPECT_FALSE(job[0].world->failure);
  beat_for_a_minute(true);
  EXPECT_TRUE(says(job[0].world->failure, "rank 1 of \"world\" has been silent for 20 s"));
}

TEST(Mismatches, AreFoundWhenAMessageMeetsItsReceive) {
  Job job(2);
  Data in(8);
  const Data out = pattern(9, 1);
  start_call(job[0], sum_of_8);
  job[0].receive(in, {.peer = 1, .tag = 1, .call = sum_of_8});
  job[1].send(out, {.peer = 0, .tag = 1, .call = sum_of_9});
  job.run();
  EXPECT_EQ(job[1].world->failure.text,
            "all_reduce #1 on \"world\": rank 1 passed 9 int8, rank 0 passed 8");
  EXPECT_EQ(in, Data(8));
}

TEST(Mismatches, AreFoundInAMessageThatNoReceiveTakes) {
  Job job(2);
  const Data out = pattern(9, 1);
  job[1].send(out, {.peer = 0, .tag = 1, .call = sum_of_9});
  job.run();
  job[0].health.inspect();
  EXPECT_FALSE(job[0].world->failure);  // rank 0 may yet make that call
  start_call(job[0], sum_of_8);
  job[0].health.inspect();
  EXPECT_EQ(job[0].world->failure.status, FERRY_ERR_MISMATCH);
}

TEST(Mismatches, AreFoundByAQueryWhenBothRanksOnlyWait) {
  Job job(2);
  start_call(job[0], sum_of_8);
  start_call(job[1], sum_of_9);
  job[0].health.queries.ask(*job[0].world, 1);
  job.run();
  EXPECT_TRUE(says(job[0].world->failure, "rank 0 passed 8 int8, rank 1 passed 9"));
}

TEST(Departures, EndAWaitOnlyOnceEveryAlternativeIsHopeless) {
  Job job(3);
  Context* world = job[0].world;
  const Stall either{
      "", {1, 2}, false, {{world, 1, "recv", 4, false, 0}, {world, 2, "recv", 5, false, 1}}, 2};
  const auto ask_and_judge = [&] {
    job[0].health.queries.fail_if_hopeless(either, true, true);
    job.run();
    job[0].health.queries.fail_if_hopeless(either, true, false);
  };
  job[1].health.close(*job[1].world);
  ask_and_judge();
  EXPECT_FALSE(world->failure);
  job[2].world->finalizing = true;
  ask_and_judge();
  EXPECT_TRUE(says(world->failure, "rank 1 has destroyed the communicator"));
  EXPECT_FALSE(job[0].health.failures.missed_a_rank);
}

TEST(RollCall, BlamesTheAbsentAndDoesNotWaitTwiceForTheSilent) {
  Job job(4);
  Queries& queries = job[0].health.queries;
  Context& world = *job[0].world;
  start_call(job[0], sum_of_8);
  start_call(job[1], sum_of_8);
  job[2].doing = {"is outside Ferry"};
  job[3].network.is_cut = true;
  queries.start_roll_call(world);
  job.run();
  EXPECT_TRUE(queries.awaits_answers(world));
  const std::string verdict = blame(world, {"", {1}, true}, queries.end_roll_call(world));
  EXPECT_NE(verdict.find("rank 2 is outside Ferry; rank 3 does not answer"), verdict.npos)
      << verdict;
  EXPECT_EQ(verdict.find("rank 1"), verdict.npos) << verdict;

  queries.start_roll_call(world);
  job.run();
  EXPECT_FALSE(queries.awaits_answers(world));
}

// Gives the world ranks of each one's new communicator, or none if it has no quorum.
std::vector<std::vector<int>> shrink(Job& job, const std::vector<int>& ranks) {
  std::vector<Shrink*> shrinks;
  shrinks.reserve(ranks.size());
  for (const int rank : ranks)
    shrinks.push_back(&job[rank].health.shrinks.start(*job[rank].world,
                                                      job[rank].messenger.contexts.open(), 60s));
  for (const Instant deadline = Clock::now() + 30s;
       Clock::now() < deadline && !std::ranges::all_of(shrinks, &Shrink::ended); job.run()) {
    for (Shrink* each : shrinks) each->advance();
  }
  std::vector<std::vector<int>> groups;
  for (Shrink* each : shrinks) {
    EXPECT_TRUE(each->ended());
    groups.emplace_back();
    if (each->shortfall()) continue;
    for (const Member& member : each->take_members()) groups.back().push_back(member.world_rank);
  }
  return groups;
}

void cut_between(Job& job, const std::vector<int>& one_side, const std::vector<int>& other_side) {
  for (const int one : one_side) {
    for (const int other : other_side) {
      job[one].network.report_error(other, false);
      job[other].network.report_error(one, false);
    }
  }
  job.run();
}

TEST(Shrink, OnlyTheMajorityGoesOnAfterACut) {
  Job job(5);
  cut_between(job, {0, 3}, {1, 2, 4});
  const std::vector<int> majority{1, 2, 4};
  EXPECT_EQ(shrink(job, {0, 1, 2, 3, 4}),
            (std::vector<std::vector<int>>{{}, majority, majority, {}, majority}));
}

TEST(Shrink, RanksKnownToBeDeadNeedNotBeOutvoted) {
  Job job(3);
  cut_between(job, {2}, {0, 1});
  job[2].network.report_death(0);
  job[2].network.report_death(1);
  job.run();
  EXPECT_EQ(shrink(job, {2}), std::vector<std::vector<int>>{{2}});
}

}  // namespace
}  // namespace ferry::test
