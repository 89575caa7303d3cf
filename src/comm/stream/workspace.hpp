// What a run of calls in one stream order shares: a communicator has one workspace for the calls
// that it queues, and one for each graph that has captured any.
#pragma once

#include <deque>
#include <memory>

#include "comm/stream/stream_call.hpp"
#include "gpu/stream_memory.hpp"

namespace ferry {

struct Workspace : std::enable_shared_from_this<Workspace> {
  Workspace(Gpu& gpu, bool for_a_graph) : memory(gpu), is_captured(for_a_graph) {}

  StreamWords& words() const { return memory.words(); }
  // Whether its stream is in one of its calls or has yet to come to one.
  bool is_busy() const { return is_captured ? words().replaying != 0 : words().finished < queued; }

  StreamMemory memory;
  const bool is_captured;
  std::atomic<uint64_t> queued = 0;
  std::atomic<bool> graph_is_gone = false;

  // The server's mutex guards these two.
  std::deque<StreamCall> calls;  // by request, from 1
  std::vector<StreamCall*> idle_calls;

  // For the server's deadline.
  uint64_t finished_when_seen = 0;
  Instant still_since;
};

}  // namespace ferry
