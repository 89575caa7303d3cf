// What a ferry_request stands for: one collective, or a batch of sends and receives.
#pragma once

#include <optional>
#include <vector>

#include "engine/collective.hpp"
#include "engine/journal.hpp"
#include "engine/packed_views.hpp"

namespace ferry {

class Channel;
// The tag of the list on which transfers wait to be posted, and then views to be unpacked.
struct Unfinished;
struct Request;

// Local work that follows a request, such as unpacking what it delivered.
class Continuation {
 public:
  // Runs once, as the request concludes, and may set its failure.
  virtual void follow(Request& request) noexcept = 0;

 protected:
  ~Continuation() = default;
};

inline ferry_message report_of(const Envelope& message, ferry_status status) {
  const size_t count = message.size >> std::countr_zero(element_bytes(message.dtype));
  return {message.source, static_cast<int>(message.tag), count, status, {}};
}

struct alignas(64) Request : Linked<>, Linked<Unfinished> {
  enum class Kind : uint8_t { released, collective, transfers };

  uint64_t handle = 0;
  Channel* channel = nullptr;  // null once concluded
  size_t open_transfers = 0;
  Kind kind = Kind::released;
  bool posted = false;  // no longer waits for its stream, or to be packed
  bool cancellable = false;
  bool plain = false;    // one send or receive, on host memory
  bool claimed = false;  // by a thread that waits for it
  Recycled<Send> sends;
  Recycled<Receive> receives;

  Failure failure;  // once concluded
  JournalMark mark;

  // A plain request touches none of the rest.
  Continuation* continuation = nullptr;
  Gates gates;
  PackedViews views;

  std::optional<Collective> collective;
  Run run;
  std::vector<Block> in_blocks;
  std::vector<Block> out_blocks;

  // On a stream communicator, `run` stands for any call, and ends when the count gets there.
  const std::atomic<uint64_t>* calls_finished = nullptr;
  uint64_t call_number = 0;

  bool done() const {
    return kind == Kind::collective ? run.outcome != Outcome::open
                                    : open_transfers == 0 && !Linked<Unfinished>::linked();
  }

  // Once done: works out `failure`, fills in the reports, and leaves the channel.
  void conclude();
};

}  // namespace ferry
