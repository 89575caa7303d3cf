// Chooses how each long payload is copied between the ranks of a node, by timing the ways.
//
// A case has one contest in the node's shared memory, so that both sides of an exchange change
// their way together. The sender looks up the current way, and stamps the message with it. During a
// trial, one receiver times the stamped messages. No way changes a result. This reads no clock.
#pragma once

#include <atomic>
#include <cstdlib>
#include <memory>
#include <span>

#include "base/clock.hpp"
#include "base/settings.hpp"
#include "transport/shm/copy_contest.hpp"

namespace ferry {

struct CopyStamp {
  CopyWay way;
  uint8_t turn = 0;         // of a trial, or 0 if the message is not timed
  uint16_t subject = 0;     // the case's index
  uint32_t first_fill = 0;  // the nanoseconds that the sender took before the first envelope left

  bool is_timed() const { return turn != 0; }
};

class CopyTuner {
  // What senders need, in one word. All zeros until the case is first met.
  struct Verdict {
    CopyWay way;
    uint8_t turn = 0;
    uint16_t pause = 0;  // one more than the contest's

    bool operator==(const Verdict&) const = default;
  };

 public:
  struct alignas(64) Record {
    std::atomic<Verdict> verdict;
    std::atomic<CopyContest::Score> score;
    // A rank that dies with this set only ends the case's trials.
    alignas(64) std::atomic<bool> locked;
    uint8_t turns;
    int32_t judge;  // the receiver of this trial, or -1 before its first turn has ended
    CopyContest contest;
  };
  using Table = std::array<Record, CopyCase::count>;

  // `index` is this rank's among the `ranks` that share the table, which starts as zeros.
  CopyTuner(Table& table, const Settings& settings, size_t index, size_t ranks, bool crowded);

  // ---- The sender's side.
  CopyStamp choose(const CopyCase& subject);
  void pin(const PinnedKnobs& pinned) { pinned_ = pinned; }

  // ---- The receiver's, for timed messages. A transfer starts once both sides are ready.
  void note_start(CopyStamp stamp, Instant now);
  // `time_reading` gives what it would take to read the whole output.
  template <typename TimeReading>
  void note_end(CopyStamp stamp, size_t bytes, Instant now, TimeReading time_reading) {
    Timing* const timing = timing_for(stamp);
    if (timing == nullptr || timing->open == 0) return;
    timing->burst_bytes += bytes;
    if (--timing->open > 0) return;
    const Duration gap = longest_gap(*timing, bytes);
    // After longer work, the program would have read the output unseen.
    const bool is_unseen = timing->last_end != Instant() && timing->start - timing->last_end > gap;
    end_burst(stamp, *timing, now, gap,
              is_unseen ? time_reading() * static_cast<int64_t>(timing->burst_bytes / bytes) : 0s);
  }

  // A line for each case that the node has met.
  std::string report() const;

 private:
  // A burst is a run of transfers that overlap in time. The first of a turn only warms up.
  struct Timing {
    uint8_t turn;
    uint32_t open;
    uint32_t bursts;
    size_t burst_bytes;
    size_t bytes;
    Instant start;  // of the burst, with its first fill
    Instant last_end;
    Duration whole, transfer, padding;
  };
  struct Sending {
    Verdict verdict;
    uint32_t countdown;  // of sends, until this rank starts or abandons a trial
    uint32_t timed;      // in the latest trial
  };
  struct Own {
    Sending sending;
    Timing timing;
  };

  CopyWay restricted(CopyWay way, const CopyCase& subject) const;
  CopyWay first_way(const CopyCase& subject) const;
  void reconsider(size_t index, const CopyCase& subject);
  Timing* timing_for(CopyStamp stamp);
  Duration longest_gap(const Timing& timing, size_t bytes) const;
  void end_burst(CopyStamp stamp, Timing& timing, Instant now, Duration gap, Duration reading);
  static void end_turn(Record& record, const Timing& timing);
  static void announce(Record& record);

  Table& table_;
  std::unique_ptr<Own[], decltype(&std::free)> own_;  // by case; most pages are never touched
  PinnedKnobs pinned_;
  Choice single_copy_;
  Choice streaming_;
  int32_t index_;
  size_t ranks_;
  bool crowded_;
};

}  // namespace ferry
