// A group of ranks, and posting work on it.
#pragma once

#include <span>

#include "collective/hierarchy.hpp"
#include "engine/waiting.hpp"

namespace ferry {

class StreamQueue;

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
  Engine& engine() const { return engine_; }

  uint64_t handle = 0;  // a number, not an address, so that a stale one is harmless
  void* stream = nullptr;
  std::unique_ptr<StreamQueue> stream_queue;  // only of a stream communicator
  uint64_t splits = 0;                        // numbers its children's names

  // Whether a pointer may be a device's.
  bool sees_cuda() const { return settings_.cuda != CudaChoice::off && cuda_driver_loaded(); }

  Gpus& gpus() const { return engine_.resources().gpus; }
  ScratchPool& scratch() const { return engine_.resources().scratch; }

  // Ends it on every member, unless it has failed already.
  void end(const Failure& cause);
  // The same for the exception being handled, when the others are counting on this rank's part.
  void end_for_exception();
  // Takes in what has come, and throws if it has failed.
  void poll();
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
    call.allows_short_blocks =
        operation == Operation::all_to_allv && context().leeway.missing != nullptr;
    return call;
  }

  // `describe` fills in the arguments, apart from the buffers' locations. If it does say which
  // device holds the buffers, it has seen to the stream as well.
  template <typename Describe>
  [[gnu::always_inline]] Collective collective(Operation operation, Describe describe) const {
    return Collective([&]() __attribute__((always_inline)) {
      CollectiveArguments arguments(call(operation));
      describe(arguments);
      arguments.follows_stream &= sees_cuda() && locate_buffers(arguments);
      return arguments;
    });
  }
  // For the library's own buffers. It follows any calls that are queued on a stream.
  template <typename Describe>
  void run_on_host(Operation operation, Describe describe) {
    finish_queued_calls();
    run_without_request(Collective([&] {
      CollectiveArguments arguments(call(operation));
      describe(arguments);
      return arguments;
    }));
  }

  // Every rank's item, in their order.
  template <typename Item>
  std::vector<Item> gather_on_host(const Item& own) {
    std::vector<Item> items(static_cast<size_t>(size()), own);
    try {
      run_on_host(Operation::split, [&](CollectiveArguments& gather) {
        gather.call.count = sizeof(Item);
        gather.call.in_place = true;
        gather.out.data = reinterpret_cast<std::byte*>(items.data());
        gather.in.data = gather.out.data + static_cast<size_t>(rank()) * sizeof(Item);
      });
    } catch (const Error&) {
      // A peer may yet write to them.
      if (!context().settled()) new std::vector<Item>(std::move(items));
      throw;
    }
    return items;
  }

  // ---- collectives.cpp
  struct BlockLists {
    std::vector<Block> in, out;
  };
  // Room for the next collective's blocks, which no other thread changes until it has ended.
  BlockLists& block_lists() {
    if (!stream_queue) channel_.check_turn();  // a queued call runs on a copy
    return block_lists_;
  }
  // Its blocks must stay as they are until it returns.
  void run(const Collective& collective) {
    if (collective.arguments.follows_stream) return finish(post(collective));
    run_without_request(collective);
  }
  // The same for one that needs no gates.
  void run_without_request(const Collective& collective);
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
    return post_transfers(operations, views, std::nullopt, sees_cuda());
  }
  // The same without views, by the fast path where it can. Null if a blocking one is over already.
  Request* start_batch(std::span<const ferry_p2p> operations, bool blocking);
  // For a send that is to end only once a receive has matched it.
  Request& post_synchronous(const ferry_p2p& send) {
    return post_transfers({&send, 1}, {}, std::nullopt, sees_cuda(), true);
  }
  // Blocks. For the library's own buffers, which follow no stream.
  void exchange_on_host(std::span<const ferry_p2p> operations);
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
  void finish_queued_calls();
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
  // What the fast path has done of a batch.
  struct HeadStart {
    uint64_t done = 0;  // a bit for each operation
    JournalMark mark;   // set only if the call is timed
  };
  Request& post_transfers(std::span<const ferry_p2p> operations, std::span<const View* const> views,
                          const std::optional<Location>& known_location, bool cuda,
                          bool synchronous = false, const HeadStart* start = nullptr);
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
  BlockLists block_lists_;
};

}  // namespace ferry
