// A group of ranks, and posting work on it.
#pragma once

#include <span>

#include "collective/hierarchy.hpp"
#include "engine/waiting.hpp"

namespace ferry {

class Communicator {
 public:
  // Opens a context, which still needs its members.
  Communicator(Engine& engine, const Settings& settings);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  void join(std::string name, int rank, std::vector<Member> members, const Roster& roster);

  int rank() const { return context().rank; }
  int size() const { return context().size(); }
  Context& context() const { return channel_.context(); }
  Channel& channel() { return channel_; }

  uint64_t handle = 0;  // a number, not an address, so that a stale one is harmless
  void* stream = nullptr;
  uint64_t splits = 0;  // numbers its children's names

  // Whether a pointer may be a device's.
  bool sees_cuda() const { return settings_.cuda != CudaChoice::off && cuda_driver_loaded(); }

  Gpus& gpus() const { return engine_.resources().gpus; }
  ScratchPool& scratch() const { return engine_.resources().scratch; }

  // Ends it on every member, unless it has failed already.
  void end(const Failure& cause);
  // For a request that is done, and whose outcome nobody wants.
  void discard(Request& request);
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
    call.hierarchy = &hierarchy_;
    return call;
  }

  // `describe` fills in the arguments, apart from the buffers' locations. If it does say which
  // device holds the buffers, it has seen to the stream as well.
  template <typename Describe>
  [[gnu::always_inline]] Collective collective(Operation operation, Describe describe) const {
    return Collective([&]() __attribute__((always_inline)) {
      CollectiveArguments arguments;
      arguments.call = call(operation);
      describe(arguments);
      arguments.follows_stream &= sees_cuda() && locate_buffers(arguments);
      return arguments;
    });
  }
  // For the library's own buffers.
  template <typename Describe>
  void run_on_host(Operation operation, Describe describe) {
    run_without_request(Collective([&] {
      CollectiveArguments arguments;
      arguments.call = call(operation);
      describe(arguments);
      return arguments;
    }));
  }

  // ---- collectives.cpp
  void run(const Collective& collective) {
    const CollectiveArguments& arguments = collective.arguments;
    const bool has_blocks = !arguments.call.in_blocks.empty() || !arguments.call.out_blocks.empty();
    if (arguments.follows_stream || has_blocks) return finish(post(collective));
    run_without_request(collective);
  }
  Request& post(const Collective& collective);
  // Waits for a collective that this thread has posted, and releases its request.
  void finish(Request& request);
  // Collective. Null gives back the rules that Ferry started with.
  void replace_rules(std::shared_ptr<const TuningRules> rules);

  // ---- lone_transfers.hpp. The second gives a request's handle, or a receipt.
  void run(const ferry_p2p& operation);
  uint64_t post(const ferry_p2p& operation);

  // ---- point_to_point.cpp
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
  friend class StreamWait;

  // Whether the stream's work may have to go before a call on that memory.
  bool follows_stream(const Location& buffer) const {
    return stream != nullptr || buffer.streams_reach_it();
  }
  // Gives whether the call has to follow the stream.
  bool locate_buffers(CollectiveArguments& arguments) const;
  void run_without_request(const Collective& collective);
  void await_end(const Run& run, JournalMark& mark);
  void note_beginning(const Collective& collective, uint64_t number, JournalMark& mark);
  void note_beginning(const ferry_p2p& operation, JournalMark& mark);
  void note_beginning(std::span<const ferry_p2p> operations, JournalMark& mark);
  bool transfer_at_once(const ferry_p2p& operation, bool blocking);
  bool finish_at_once(const ferry_p2p& operation, bool blocking);
  template <typename Attempt>
  Request& post_plain(const ferry_p2p& operation, Attempt attempt);
  Request& post_unusual(const ferry_p2p& operation, bool plain, std::optional<Location> location,
                        bool blocking);
  bool is_plain(const ferry_p2p& operation, std::optional<Location>& location) const;
  Request& post_transfers(std::span<const ferry_p2p> operations, std::span<const View* const> views,
                          const std::optional<Location>& known_location);
  [[noreturn]] void throw_failure();

  Engine& engine_;
  const Settings& settings_;
  // Outlives the channel, which refers to it.
  struct OpenContext {
    explicit OpenContext(Engine& engine)
        : health(engine.health()), context(engine.messenger().contexts.open()) {}
    ~OpenContext() { health.close(context); }
    OpenContext(const OpenContext&) = delete;
    OpenContext& operator=(const OpenContext&) = delete;
    Health& health;
    Context& context;
  } opened_;
  Channel channel_;
  bool shared_memory_ = false;
  Hierarchy hierarchy_;
};

}  // namespace ferry
