// The executor's fast path, which hands over to posted transfers at any step.
#include "engine/executor.hpp"

#include "job.hpp"

namespace ferry::test {
namespace {

// One rank's part in sums of one number.
class Summer {
 public:
  Summer(Rank& rank, int size) : rank_(rank), size_(size) {}

  void start(int32_t value) {
    in_ = value;
    run_.collective = &collective_.emplace([&] {
      CollectiveArguments arguments({.operation = Operation::all_reduce,
                                     .dtype = FERRY_INT32,
                                     .size = size_,
                                     .shared_memory = true,
                                     .count = 1,
                                     .rank = rank_.roster.rank(),
                                     .in_blocks{},
                                     .out_blocks{}});
      arguments.reduction = {FERRY_INT32, FERRY_SUM};
      arguments.in.data = reinterpret_cast<std::byte*>(&in_);
      arguments.out.data = reinterpret_cast<std::byte*>(&sum);
      return arguments;
    });
    run_.outcome = Outcome::open;
    executor_.start(
        run_, [] { return false; }, never_waits);
  }
  bool advance() { return executor_.advance() || rank_.poll(); }
  bool is_done() const { return run_.outcome == Outcome::delivered; }

  int32_t sum = 0;

 private:
  Rank& rank_;
  int size_;
  Tuning tuning_;
  Resources resources_{rank_.messenger, rank_.health, rank_.gpus, tuning_};
  Executor executor_{resources_, *rank_.world};
  std::optional<Collective> collective_;
  Run run_;
  int32_t in_ = 0;
};

void finish(std::deque<Summer>& summers, int32_t expected) {
  for (bool moved = true; std::exchange(moved, false);) {
    for (Summer& summer : summers) moved |= summer.advance();
  }
  for (const Summer& summer : summers) {
    EXPECT_TRUE(summer.is_done());
    EXPECT_EQ(summer.sum, expected);
  }
}

TEST(FastPath, FinishesARepeatedCallAtOnceBesideAnOpenReceive) {
  Job job(2, Placement::on_one_node);
  std::deque<Summer> summers;
  for (int rank = 0; rank < 2; ++rank) summers.emplace_back(job[rank], 2);
  Data idle(8);
  job[1].receive(idle, {0});
  EXPECT_FALSE(job[1].messenger.is_moving_payloads());
  for (int32_t call = 1; call <= 3; ++call) {
    summers[0].start(call);
    summers[1].start(10 * call);
    if (call > 1) {
      EXPECT_TRUE(summers[1].is_done());
    }
    finish(summers, 11 * call);
  }
}

TEST(FastPath, GivesTheSameSumWhereverItStops) {
  constexpr int size = 6;
  Job job(size, Placement::on_one_node);
  std::deque<Summer> summers;
  for (int rank = 0; rank < size; ++rank) summers.emplace_back(job[rank], size);
  std::array<size_t, size> order{0, 1, 2, 3, 4, 5};
  int32_t call = 0;
  do {
    ++call;
    for (const size_t rank : order) summers[rank].start(call << rank);
    finish(summers, call * ((1 << size) - 1));
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace ferry::test
