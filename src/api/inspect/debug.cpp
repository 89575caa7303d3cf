// The debug level, the record of calls, and counters.
#include <ferry/debug.h>

#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/sized_struct.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

static_assert(int(DebugLevel::info) == FERRY_DEBUG_INFO &&
              int(DebugLevel::detail) == FERRY_DEBUG_DETAIL);

size_t index_of_operation(std::string_view name) {
  std::string names;
  for (size_t i = 0; i < call_kind_count; ++i) {
    if (name == call_kind_name(CallKind(i))) return i;
  }
  for (size_t i = 0; i < call_kind_count; ++i)
    names += join(i > 0 ? ", " : "", call_kind_name(CallKind(i)));
  fail(FERRY_ERR_INVALID, "operation is \"", name, "\", but must be one of ", names);
}

}  // namespace

ferry_debug_level ferry_get_debug_level(void) {
  guarded(__func__, [] {
    if (library.runtime == nullptr) follow_debug_setting(read_debug_level());
  });
  return static_cast<ferry_debug_level>(current_debug_level.load());
}

ferry_status ferry_set_debug_level(ferry_debug_level level) {
  return guarded(__func__, [&] {
    if (raw(level) > FERRY_DEBUG_DETAIL) {
      fail(FERRY_ERR_INVALID, "level ", raw(level), " is not a ferry_debug_level");
    }
    choose_debug_level(static_cast<DebugLevel>(level));
  });
}

ferry_status ferry_set_debug_level_from_env(void) {
  return guarded(__func__, [] { choose_debug_level(read_debug_level()); });
}

ferry_status ferry_recent_calls(ferry_comm comm, char* text, size_t capacity, size_t* length) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    check_buffer(text, capacity, "text");
    const Context* context = comm != nullptr ? &communicator_of(comm).context() : nullptr;
    const std::string lines = runtime.engine().resources().journal.recent_calls(context, SIZE_MAX);
    if (capacity > 0) text[lines.copy(text, capacity - 1)] = '\0';
    if (length != nullptr) *length = lines.size();
  });
}

const char* ferry_operation_name(int index) {
  return static_cast<size_t>(index) < call_kind_count ? call_kind_name(CallKind(index)) : nullptr;
}

ferry_status ferry_get_counters(ferry_comm comm, const char* operation, ferry_counters* counters) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    sized(counters, "counters", "ferry_counters");
    const CallCounters& table = comm != nullptr ? communicator_of(comm).channel().counters
                                                : runtime.engine().resources().journal.totals();
    const CallCounter& counter = table[index_of_operation(&required(operation, "operation"))];
    *counters = {sizeof *counters, counter.calls, counter.bytes, to_seconds(counter.time)};
  });
}
