#include "transport/shm/copy_tuner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/float_environment.hpp"

namespace ferry {
namespace {

// A job that ends before these pays for no trial.
constexpr uint32_t sends_before_first_trial = 4;
constexpr Duration shortest_turn = 60us;
constexpr Duration timing_cost = 150ns;  // of one burst, on both sides together

// Never waits: whoever has the lock is doing the same work.
class TryLock {
 public:
  explicit TryLock(std::atomic<bool>& locked)
      : locked_(locked), has_it_(!locked.exchange(true, std::memory_order_acquire)) {}
  ~TryLock() {
    if (has_it_) locked_.store(false, std::memory_order_release);
  }
  TryLock(const TryLock&) = delete;
  TryLock& operator=(const TryLock&) = delete;

  explicit operator bool() const { return has_it_; }

 private:
  std::atomic<bool>& locked_;
  bool has_it_;
};

}  // namespace

CopyTuner::CopyTuner(Table& table, const Settings& settings, size_t index, size_t ranks,
                     bool crowded)
    : table_(table),
      own_(static_cast<Own*>(std::calloc(CopyCase::count, sizeof(Own))), std::free),
      pinned_(settings.copy),
      single_copy_(settings.single_copy),
      streaming_(settings.streaming_stores),
      index_(static_cast<int32_t>(index)),
      ranks_(ranks),
      crowded_(crowded) {
  if (!own_) throw std::bad_alloc();
}

CopyStamp CopyTuner::choose(const CopyCase& subject) {
  if (pinned_.mask == UINT8_MAX) return {restricted({}, subject)};
  const size_t index = subject.index();
  Sending& sending = own_[index].sending;
  if (table_[index].verdict.load(std::memory_order_relaxed) != sending.verdict ||
      sending.countdown-- == 0) [[unlikely]] {
    reconsider(index, subject);
  }
  const Verdict verdict = sending.verdict;
  if (verdict.turn != 0) ++sending.timed;
  return {restricted(verdict.way, subject), verdict.turn, static_cast<uint16_t>(index)};
}

CopyWay CopyTuner::restricted(CopyWay way, const CopyCase& subject) const {
  if (single_copy_ == Choice::on && way.route() == CopyRoute::slots)
    way = way.with(CopyWay::route_knob, subject.single_copy_route());
  if (streaming_ == Choice::on) way = way.with(CopyWay::sender_knob, Stores::streaming);
  if (streaming_ == Choice::off && way.senders_stores() == Stores::streaming)
    way = way.with(CopyWay::sender_knob, Stores::vector);
  way = pinned_.applied_to(way);
  const bool needs_slots = single_copy_ == Choice::off || subject.bytes < smallest_single_copy;
  return needs_slots ? way.with(CopyWay::route_knob, CopyRoute::slots) : way;
}

// Which instructions suit a processor changes slowly with the size, so a new case starts with the
// stores of the most similar one that has had trials.
CopyWay CopyTuner::first_way(const CopyCase& subject) const {
  const CopyWay guess = subject.first_guess(crowded_ ? ranks_ - 1 : 0);
  for (int shift : {0, -1, 1, -2, 2, -3, 3}) {
    CopyCase other = subject;
    other.bytes = shift < 0 ? subject.bytes >> -shift : subject.bytes << shift;
    for (size_t step = 0; step < CopyCase::operations && other.bytes >= shortest_long_copy;
         ++step) {
      other.operation = Operation((size_t(subject.operation) + step) % CopyCase::operations);
      const Verdict known = table_[other.index()].verdict.load(std::memory_order_relaxed);
      if (known.turn != 0 || known.pause <= 1) continue;
      const CopyWay way = guess.with(CopyWay::sender_knob, known.way.senders_stores());
      const bool streams = guess.receivers_stores() == Stores::streaming ||
                           known.way.receivers_stores() == Stores::streaming;
      return streams ? way : way.with(CopyWay::receiver_knob, known.way.receivers_stores());
    }
  }
  return guess;
}

// The verdict has changed, or the countdown has run out.
void CopyTuner::reconsider(size_t index, const CopyCase& subject) {
  Record& record = table_[index];
  Sending& sending = own_[index].sending;
  if (const auto seen = [&] { return record.verdict.load(std::memory_order_relaxed); };
      seen() == sending.verdict) {
    if (const TryLock lock(record.locked); lock && seen() == sending.verdict) {
      CopyContest& contest = record.contest;
      if (sending.verdict == Verdict()) {
        contest.open(first_way(subject));
      } else if (contest.is_in_trial()) {
        contest.abandon_trial();
      } else {
        contest.start_trial(subject, [&](CopyWay way) { return restricted(way, subject); });
        record.judge = -1;
      }
      announce(record);
    }
  }
  sending.verdict = record.verdict.load(std::memory_order_relaxed);
  if (sending.verdict.turn != 0) {
    // Far more than a turn needs, even if a call sends to every neighbour.
    sending.countdown = static_cast<uint32_t>(256 + 8 * ranks_ + 16 * MiB / subject.bytes);
  } else if (crowded_) {
    sending.countdown = UINT32_MAX;  // times would show the scheduler's luck
  } else {
    const uint32_t trial = std::max(std::exchange(sending.timed, 0), sends_before_first_trial);
    const bool is_new = record.score.load(std::memory_order_relaxed).trials == 0;
    sending.countdown = std::max<uint32_t>(sending.verdict.pause, 1) * trial - (is_new ? 0 : trial);
  }
}

void CopyTuner::announce(Record& record) {
  const CopyContest& contest = record.contest;
  record.turns = static_cast<uint8_t>(record.turns % UINT8_MAX + 1);
  record.score.store(contest.score(), std::memory_order_relaxed);
  record.verdict.store({contest.current(), contest.is_in_trial() ? record.turns : uint8_t{0},
                        static_cast<uint16_t>(contest.pause() + 1)},
                       std::memory_order_relaxed);
}

// Null for a message of a turn that is over.
CopyTuner::Timing* CopyTuner::timing_for(CopyStamp stamp) {
  if (table_[stamp.subject].verdict.load(std::memory_order_relaxed).turn != stamp.turn)
    return nullptr;
  Timing& timing = own_[stamp.subject].timing;
  if (timing.turn != stamp.turn) {
    timing = {};
    timing.turn = stamp.turn;
  }
  return &timing;
}

void CopyTuner::note_start(CopyStamp stamp, Instant now) {
  Timing* const timing = timing_for(stamp);
  if (timing == nullptr || timing->open++ > 0) return;
  timing->start = now - std::chrono::nanoseconds(stamp.first_fill);
  timing->burst_bytes = 0;
}

// Enough to rewrite a call's input and read its output, at a slow 1 GB/s.
Duration CopyTuner::longest_gap(const Timing& timing, size_t bytes) const {
  return 2us + std::chrono::nanoseconds(std::max(timing.burst_bytes, bytes * ranks_ / 2));
}

void CopyTuner::end_burst(CopyStamp stamp, Timing& timing, Instant now, Duration gap,
                          Duration reading) {
  const Instant last_end = std::exchange(timing.last_end, now);
  if (last_end == Instant()) return;
  const Duration transfer = now - timing.start;
  const bool is_padded = timing.start - last_end > gap;
  timing.whole += is_padded ? gap + transfer + reading : now - last_end;
  timing.padding += is_padded ? gap : 0s;
  timing.transfer += transfer;
  timing.bytes += timing.burst_bytes;
  ++timing.bursts;
  if (timing.whole - timing.padding < shortest_turn * (timing.bursts > 1 ? 1 : 5)) return;

  Record& record = table_[stamp.subject];
  const TryLock lock(record.locked);
  if (!lock || record.verdict.load(std::memory_order_relaxed).turn != stamp.turn) return;
  if (record.judge < 0) record.judge = index_;
  if (record.judge != index_) return;
  const HeldFloatFlags flags;
  end_turn(record, timing);
}

// Out of line, so that the compiler keeps its arithmetic inside the caller's guard.
[[gnu::noinline]] void CopyTuner::end_turn(Record& record, const Timing& timing) {
  const auto a_byte = [&](Duration time) {
    return std::chrono::duration<float, std::nano>(time).count() / static_cast<float>(timing.bytes);
  };
  record.contest.end_turn({a_byte(timing.whole), a_byte(timing.transfer), a_byte(timing.padding),
                           a_byte(timing.bursts * timing_cost)});
  announce(record);
}

std::string CopyTuner::report() const {
  std::string lines;
  for (size_t index = 0; index < table_.size(); ++index) {
    const Record& record = table_[index];
    if (record.verdict.load(std::memory_order_relaxed) == Verdict()) continue;
    const CopyCase subject = CopyCase::at(index);
    const CopyContest::Score score = record.score.load(std::memory_order_relaxed);
    lines += join(subject.text(), ": ", restricted(score.best, subject).text(), " (trials ",
                  score.trials, ", won ", score.changes, ")\n");
  }
  return lines;
}

}  // namespace ferry
