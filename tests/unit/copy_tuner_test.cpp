// The tuner against made-up processors, with a clock that the test moves.
#include "transport/shm/copy_tuner.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace ferry {
namespace {

using Knob = CopyWay::Knob;

// Times for one message, in units of what the usual one takes.
struct Processor {
  std::function<double(CopyWay)> sender = [](CopyWay) { return 0.2; };  // its first fill
  std::function<double(CopyWay)> receiver = [](CopyWay) { return 0.8; };
  std::function<double(CopyWay)> reading = [](CopyWay) { return 0.3; };  // of the output
  double work = 0;                                                       // between calls
  double noise = 0.04;
};

class Pair {
 public:
  explicit Pair(CopyCase subject = {MiB, Operation::all_gather},
                const Settings& settings = default_settings())
      : subject_(subject),
        sender_(*table_, settings, 0, 2, false),
        receiver_(*table_, settings, 1, 2, false) {}

  // Returns the mean time of a call, and counts the ways.
  double run(const Processor& processor, int calls, bool receiver_sees_stamps = true) {
    const auto time = [&](double units) {
      const double factor = 1 + std::normal_distribution(0.0, processor.noise)(random_);
      return std::chrono::nanoseconds(static_cast<int64_t>(units * factor * unit()));
    };
    const Instant start = now_;
    uses_ = {};
    calls_ = calls;
    for (int call = 0; call < calls; ++call) {
      CopyStamp stamp = sender_.choose(subject_);
      const CopyWay way = stamp.way;
      ++uses_[way.bits];
      stamp.first_fill = static_cast<uint32_t>(time(processor.sender(way)).count());
      now_ += std::chrono::nanoseconds(stamp.first_fill);
      const bool timed = stamp.is_timed() && receiver_sees_stamps;
      if (timed) receiver_.note_start(stamp, now_);
      now_ += time(processor.receiver(way));
      if (timed)
        receiver_.note_end(stamp, subject_.bytes, now_,
                           [&] { return time(processor.reading(way)); });
      now_ += time(processor.reading(way) + processor.work);
    }
    return static_cast<double>((now_ - start).count()) / unit() / calls;
  }

  // Of the latest run's calls.
  double share_with(Knob knob, int value) const {
    int uses = 0;
    for (size_t bits = 0; bits < uses_.size(); ++bits)
      uses += CopyWay{static_cast<uint8_t>(bits)}[knob] == value ? uses_[bits] : 0;
    return static_cast<double>(uses) / calls_;
  }
  CopyTuner& sender() { return sender_; }
  CopyTuner& receiver() { return receiver_; }

 private:
  double unit() const { return static_cast<double>(subject_.bytes) / 10; }  // nanoseconds

  std::unique_ptr<CopyTuner::Table> table_ = std::make_unique<CopyTuner::Table>();
  CopyCase subject_;
  CopyTuner sender_;
  CopyTuner receiver_;
  Instant now_ = Instant() + 1s;
  std::mt19937 random_{1};
  std::array<int, 256> uses_{};
  int calls_ = 0;
};

TEST(CopyTuner, WhicheverWayIsSlowIsDropped) {
  for (const Knob knob : CopyWay::knobs) {
    for (int value = 0; value < CopyWay::values_of(knob); ++value) {
      for (const Reach reach : {Reach::shared_cache, Reach::other_socket}) {
        Processor processor;
        processor.receiver = [=](CopyWay way) { return way[knob] == value ? 1.2 : 0.8; };
        Pair pair({MiB, Operation::all_gather, false, false, false, reach});
        pair.run(processor, 300);
        EXPECT_LT(pair.run(processor, 5000), 1.3 * 1.01) << int{knob} << ' ' << value;
      }
    }
  }
}

TEST(CopyTuner, WhicheverWayIsFastIsKept) {
  for (const Knob knob : CopyWay::knobs) {
    for (int value = 0; value < CopyWay::values_of(knob); ++value) {
      Processor processor;
      processor.receiver = [=](CopyWay way) { return way[knob] == value ? 0.5 : 0.8; };
      Pair pair;
      pair.run(processor, 300);
      pair.run(processor, 5000);
      EXPECT_GT(pair.share_with(knob, value), 0.95) << int{knob} << ' ' << value;
    }
  }
}

TEST(CopyTuner, FollowsAProcessorThatChanges) {
  Pair pair;
  for (const Stores fast : {Stores::streaming, Stores::string, Stores::vector, Stores::streaming}) {
    Processor processor;
    processor.sender = [=](CopyWay way) { return way.senders_stores() == fast ? 0.2 : 0.7; };
    pair.run(processor, 3000);
    pair.run(processor, 2000);
    EXPECT_GT(pair.share_with(CopyWay::sender_knob, static_cast<int>(fast)), 0.95);
  }
}

// Whether or not the program's own work hides what follows a transfer.
TEST(CopyTuner, JudgesTheWholeTransfer) {
  const auto streams = [](CopyWay way) { return way.senders_stores() == Stores::streaming; };
  Processor costs_the_receiver, costs_the_sender, costs_the_reader;
  costs_the_receiver.sender = [=](CopyWay way) { return streams(way) ? 0.1 : 0.2; };
  costs_the_receiver.receiver = [=](CopyWay way) { return streams(way) ? 1.2 : 0.8; };
  costs_the_sender.sender = [=](CopyWay way) { return streams(way) ? 0.7 : 0.2; };
  costs_the_sender.receiver = [=](CopyWay way) { return streams(way) ? 0.6 : 0.8; };
  costs_the_reader.receiver = costs_the_sender.receiver;
  costs_the_reader.reading = [=](CopyWay way) { return streams(way) ? 0.9 : 0.3; };
  for (Processor processor : {costs_the_receiver, costs_the_sender, costs_the_reader}) {
    for (const double work : {0.0, 1000.0}) {
      processor.work = work;
      Pair pair({MiB, Operation::all_gather, false, false, false, Reach::other_cache});
      pair.run(processor, 300);
      pair.run(processor, 3000);
      EXPECT_LT(pair.share_with(CopyWay::sender_knob, int(Stores::streaming)), 0.02) << work;
    }
  }
}

// Here the first guess is right, and every other way takes twice as long.
TEST(CopyTuner, TrialsCostLittle) {
  Processor processor;
  processor.noise = 1e-6;
  processor.receiver = [](CopyWay way) { return way == CopyWay() ? 0.8 : 2.1; };
  for (const size_t bytes : {4 * KiB, 256 * KiB, 2 * MiB}) {
    EXPECT_LT(Pair({bytes, Operation::all_gather}).run(processor, 5), 1.3 * 1.01) << bytes;
    Pair pair({bytes, Operation::all_gather});
    const int calls = static_cast<int>(512 * MiB / bytes);
    EXPECT_LT(pair.run(processor, calls), 1.3 * 1.05) << bytes;
    pair.run(processor, 3 * calls);
    EXPECT_LT(pair.run(processor, 4 * calls), 1.3 * 1.01) << bytes;
  }
}

TEST(CopyTuner, ATrialThatNobodyTimesEnds) {
  Pair pair;
  pair.run({}, 400, false);
  EXPECT_FALSE(pair.sender().choose({MiB, Operation::all_gather}).is_timed());
}

TEST(CopyTuner, ANewCaseStartsWithTheStoresOfALikeOne) {
  Processor processor;
  processor.sender = [](CopyWay way) { return way.senders_stores() == Stores::string ? 0.2 : 0.7; };
  Pair pair;
  pair.run(processor, 500);
  EXPECT_EQ(pair.receiver().choose({2 * MiB, Operation::scatter}).way.senders_stores(),
            Stores::string);
  EXPECT_NE(pair.receiver().report().find(
                "all_gather, from 1 MiB, to a shared cache: route=slots,sender=string,"),
            std::string::npos)
      << pair.receiver().report();
}

TEST(CopyTuner, TriesNothingThatTheSettingsRuleOut) {
  Settings settings = default_settings();
  settings.single_copy = settings.streaming_stores = Choice::off;
  settings.copy = *PinnedKnobs::parse(" receiver = string ,");
  Pair pair({MiB, Operation::all_gather}, settings);
  pair.run({}, 5000);
  EXPECT_EQ(pair.share_with(CopyWay::route_knob, int(CopyRoute::slots)), 1);
  EXPECT_EQ(pair.share_with(CopyWay::sender_knob, int(Stores::streaming)), 0);
  EXPECT_EQ(pair.share_with(CopyWay::receiver_knob, int(Stores::string)), 1);
}

TEST(CopyWay, ReadsWhatItWrites) {
  const CopyWay way =
      CopyWay().with(CopyWay::route_knob, CopyRoute::split).with(CopyWay::slots_knob, 1);
  EXPECT_EQ(PinnedKnobs::parse(way.text())->applied_to({0b01'00'10'01}), way);
  for (const char* bad : {"read", "route=", "sender=", "slots=16", "route=vector", "rout=read"})
    EXPECT_FALSE(PinnedKnobs::parse(bad)) << bad;
}

TEST(CopyCase, EachHasItsOwnIndex) {
  for (size_t index = 0; index < CopyCase::count; ++index)
    ASSERT_EQ(CopyCase::at(index).index(), index);
  EXPECT_LT(
      (CopyCase{SIZE_MAX, Operation::point_to_point, true, true, true, Reach::other_socket, true}
           .index()),
      CopyCase::count);
}

}  // namespace
}  // namespace ferry
