// A group of ranks, and posting work on it.
#pragma once

#include <span>

#include "collective/nodes.hpp"
#include "engine/waiting.hpp"

namespace ferry {

class Communicator {
 public:
  // Opens a context, which still needs its members.
  Communicator(Engine& engine, const Settings& settings);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  void join(std::string name, int rank, std::vector<Member> members, const Roster& roster);

  int rank() const { return context().rank; }
  int size() const { return context().size(); }
  Context& context() const { return channel_.context(); }
  Channel& channel() { return channel_; }

  void* stream = nullptr;
  uint64_t splits = 0;  // numbers its children's names

  // Whether a pointer may be a device's.
  bool sees_cuda() const { return settings_.cuda != CudaChoice::off && cuda_driver_loaded(); }

  void check_usable() {
    if (context().failure) [[unlikely]]
      throw_failure();
  }

  // The part of a call that comes from the communicator.
  Call call(Operation operation) const {
    Call call;
    call.operation = operation;
    call.rank = rank();
    call.size = size();
    call.shared_memory = shared_memory_;
    call.nodes = nodes_ ? &*nodes_ : nullptr;
    return call;
  }

  // ---- collectives.cpp. The buffers' locations are worked out here.
  void run(Collective& collective) {
    const Call& call = collective.call;
    const bool behind_stream = sees_cuda() && locate_buffers(collective);
    if (behind_stream || !call.in_blocks.empty() || !call.out_blocks.empty()) {
      return run_as_request(collective, behind_stream);
    }
    run_on_host(collective);
  }
  void run_on_host(Collective& collective);
  // A caller that says which device holds the buffers has seen to the stream as well.
  Request& post(const CollectiveArguments& arguments);

  // ---- point_to_point.cpp
  void run(const ferry_p2p& operation);
  Request& post(const ferry_p2p& operation);
  // `views` is empty, or has an entry for each operation: null if it is contiguous. The operations'
  // own layouts are ignored, and a view's buffer is its first element.
  Request& post(std::span<const ferry_p2p> operations, std::span<const View* const> views = {}) {
    return post_transfers(operations, views, std::nullopt);
  }
  // Gives the message's envelope, or nothing if none has come and `wait` is false.
  std::optional<Envelope> probe(int peer, int tag, bool wait);

  // ---- packing.cpp. Blocks. The view may be contiguous, and each side in any memory.
  void pack(const PackJob& job, Direction direction);

 private:
  // Whether the stream's work may have to go before a call on that memory.
  bool follows_stream(const Location& buffer) const {
    return stream != nullptr || buffer.streams_reach_it();
  }
  // Gives follows_stream of either.
  bool locate_buffers(CollectiveArguments& arguments) const;
  Request& post_located(const CollectiveArguments& arguments, bool behind_stream);
  void run_as_request(const Collective& collective, bool behind_stream);
  void begin(Collective& collective, Bookmark& mark);
  void await_end(Collective& collective, Bookmark& mark);
  void note_beginning(const Collective& collective, uint64_t number, Bookmark& mark);
  void note_beginning(const ferry_p2p& operation, Bookmark& mark);
  void note_beginning(std::span<const ferry_p2p> operations, Bookmark& mark);
  bool take_shortcut(const ferry_p2p& operation, bool blocking);
  bool is_plain(const ferry_p2p& operation, std::optional<Location>& location) const;
  Request& post_transfers(std::span<const ferry_p2p> operations, std::span<const View* const> views,
                          const std::optional<Location>& known_location);
  [[noreturn]] void throw_failure();

  Engine& engine_;
  const Settings& settings_;
  // Outlives the channel, which refers to it.
  struct OpenContext {
    explicit OpenContext(Exchange& opener) : exchange(opener), context(opener.open_context()) {}
    ~OpenContext() { exchange.close_context(context); }
    OpenContext(const OpenContext&) = delete;
    OpenContext& operator=(const OpenContext&) = delete;
    Exchange& exchange;
    Context& context;
  } opened_;
  Channel channel_;
  bool shared_memory_ = false;
  std::optional<Nodes> nodes_;  // if there are several
};

}  // namespace ferry
