// What this rank has called: always a ring of the latest calls and counters; on request also a log,
// a timeline and a profiler's ranges.
#pragma once

#include <array>
#include <optional>

#include "base/log.hpp"
#include "base/timeline.hpp"
#include "message/messenger.hpp"

namespace ferry {

// The values of Operation, whose last stands for a send, and two more.
enum class CallKind : uint8_t { send = uint8_t(Operation::point_to_point), recv, batch };
inline constexpr size_t call_kind_count = size_t(CallKind::batch) + 1;
const char* call_kind_name(CallKind kind);

struct CallCounter {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  Duration time{};
};
using CallCounters = std::array<CallCounter, call_kind_count>;

struct JournalEntry {
  static constexpr uint8_t running = 0xff;

  // Of a message, `root` is the peer and `digest` the tag; of a batch, `count` is its entries.
  Signature call;
  uint64_t number = 0;  // of a collective
  uint32_t context = 0;
  CallKind kind{};
  uint8_t status = running;
};

// A call's place in the journal, from its beginning to its end.
struct JournalMark {
  uint64_t serial = 0;
  bool observed = false;

  // Only if observed.
  CallKind kind{};
  Instant start;
  size_t lane = 0;
  uint64_t range = 0;
};

class Journal {
 public:
  explicit Journal(Messenger& messenger);

  bool is_observed() const { return has_audience_ || logs(DebugLevel::detail); }

  [[gnu::always_inline]] void begin(JournalMark& mark, const JournalEntry& entry, uint64_t bytes,
                                    CallCounters& counters) {
    mark.serial = ++serial_;
    JournalEntry& slot = ring_[serial_ % ring_.size()];
    slot.call = entry.call.copy();
    slot.number = entry.number;
    slot.context = entry.context;
    slot.kind = entry.kind;
    slot.status = JournalEntry::running;
    for (CallCounters* table : {&counters, &totals_}) {
      CallCounter& counter = (*table)[size_t(entry.kind)];
      ++counter.calls;
      counter.bytes += bytes;
    }
    mark.observed = is_observed();
    if (mark.observed) [[unlikely]]
      show_beginning(mark);
  }

  [[gnu::always_inline]] void end(const JournalMark& mark, ferry_status status,
                                  CallCounters& counters) {
    if (remembers(mark)) ring_[mark.serial % ring_.size()].status = uint8_t(status);
    if (mark.observed) [[unlikely]]
      show_end(mark, status, counters);
  }

  const CallCounters& totals() const { return totals_; }
  // Up to `most` lines, oldest first, of one communicator's calls or, if null, of all.
  std::string recent_calls(const Context* context, size_t most, const char* indent = "") const;
  // all_reduce #6 on "world"; empty before the first call.
  std::string last_call() const;
  void flush() {
    if (timeline_) timeline_->flush();
  }

 private:
  bool remembers(const JournalMark& mark) const { return serial_ - mark.serial < ring_.size(); }
  std::string title(const JournalEntry& entry) const;
  std::string line(const JournalEntry& entry) const;
  void show_beginning(JournalMark& mark);
  void show_end(const JournalMark& mark, ferry_status status, CallCounters& counters);

  uint64_t serial_ = 0;
  bool has_audience_ = false;
  bool profiled_;
  Messenger& messenger_;
  CallCounters totals_;
  std::array<JournalEntry, 128> ring_;
  std::optional<Timeline> timeline_;
};

}  // namespace ferry
