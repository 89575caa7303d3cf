#include "engine/journal.hpp"

#include "base/shield.hpp"

#include <iomanip>

#include "gpu/profiler.hpp"

namespace ferry {
namespace {

std::string message_arguments(const JournalEntry& entry) {
  const Signature& call = entry.call;
  const std::string peer = call.root == FERRY_NO_PEER ? "no peer" : name_rank(call.root);
  return join(call.count, " ", dtype_name(call.dtype),
              entry.kind == CallKind::send ? " to " : " from ", peer, ", ",
              name_tag(static_cast<int>(call.digest)));
}

std::string arguments_of(const JournalEntry& entry) {
  if (entry.kind == CallKind::batch) return join(entry.call.count, " entries");
  return entry.kind < CallKind::send ? describe_arguments(entry.call) : message_arguments(entry);
}

const char* outcome_of(uint8_t status) {
  if (status == JournalEntry::running) return "unfinished";
  return status == FERRY_OK ? "ok" : status_name(static_cast<ferry_status>(status));
}

}  // namespace

const char* call_kind_name(CallKind kind) {
  if (kind <= CallKind::send) return operation_name(static_cast<Operation>(kind));
  return kind == CallKind::recv ? "recv" : "batch_isend_irecv";
}

Journal::Journal(Messenger& messenger) : profiled_(profiler_is_attached()), messenger_(messenger) {
  const Roster& roster = messenger.links.roster();
  if (const std::string& folder = messenger.links.settings().trace_folder; !folder.empty()) {
    const auto job = static_cast<uint32_t>(roster.job_id());
    timeline_.emplace(folder, join("ferry-", std::hex, job, std::dec, "-", roster.rank(), ".json"),
                      roster.rank());
  }
  has_audience_ = profiled_ || timeline_;
}

std::string Journal::title(const JournalEntry& entry) const {
  const Context* context = messenger_.contexts.find(entry.context);
  return join(call_kind_name(entry.kind), entry.number > 0 ? join(" #", entry.number) : "", " on ",
              context != nullptr ? join("\"", context->name, "\"") : "a destroyed communicator");
}

std::string Journal::line(const JournalEntry& entry) const {
  const std::string arguments = arguments_of(entry);
  return title(entry) + (arguments.empty() ? "" : " (" + arguments + ")");
}

std::string Journal::recent_calls(const Context* context, size_t most, const char* indent) const {
  std::string lines;
  for (uint64_t age = 0; age < std::min<uint64_t>(serial_, ring_.size()) && most > 0; ++age) {
    const JournalEntry& entry = ring_[(serial_ - age) % ring_.size()];
    if (context != nullptr && entry.context != context->id) continue;
    lines.insert(0, join(indent, line(entry), ": ", outcome_of(entry.status), "\n"));
    --most;
  }
  return lines;
}

std::string Journal::last_call() const {
  return serial_ > 0 ? title(ring_[serial_ % ring_.size()]) : "";
}

void Journal::show_beginning(JournalMark& mark) {
  const Shield shield;
  const JournalEntry& entry = ring_[mark.serial % ring_.size()];
  if (logs(DebugLevel::detail))
    warn(join("rank ", messenger_.links.roster().rank(), " begins ", line(entry)));
  if (profiled_) mark.range = begin_profiler_range(("ferry " + line(entry)).c_str());
  mark.kind = entry.kind;
  mark.start = Clock::now();
  if (!timeline_) return;
  mark.lane = timeline_->begin(
      mark.start, call_kind_name(entry.kind),
      join(R"("communicator":)", json_string(messenger_.contexts.find(entry.context)->name),
           entry.number > 0 ? join(R"(,"number":)", entry.number) : "", R"(,"arguments":)",
           json_string(arguments_of(entry))));
}

void Journal::show_end(const JournalMark& mark, ferry_status status, CallCounters& counters) {
  const Shield shield;
  const Instant now = Clock::now();
  const Duration time = now - mark.start;
  for (CallCounters* table : {&counters, &totals_}) (*table)[size_t(mark.kind)].time += time;
  if (profiled_) end_profiler_range(mark.range);
  const char* outcome = outcome_of(uint8_t(status));
  if (timeline_) timeline_->end(now, mark.lane, join(R"("status":")", outcome, "\""));
  if (!logs(DebugLevel::detail)) return;
  const std::string call =
      remembers(mark) ? title(ring_[mark.serial % ring_.size()]) : call_kind_name(mark.kind);
  warn(join("rank ", messenger_.links.roster().rank(), " ends ", call, " after ", std::fixed,
            std::setprecision(1), to_seconds(time) * 1e6, " us: ", outcome));
}

}  // namespace ferry
