#include "comm/stream/stream_queue.hpp"

#include "comm/requests.hpp"
#include "comm/stream/host_route.hpp"
#include "comm/stream/nccl_route.hpp"

namespace ferry {
namespace {

constexpr uintptr_t per_thread_stream = 2;  // CU_STREAM_PER_THREAD

// Equal for two ranks exactly when NCCL would refuse them for sharing a GPU.
uint64_t identity_of_gpu(const BorrowedStream& stream) {
  const char* const host = std::getenv("NCCL_HOSTID");
  const std::array<char, 16> uuid = stream.uuid();
  return mix_text(mix_text(0, host != nullptr ? host : ""), {uuid.data(), uuid.size()});
}

}  // namespace

// Keeps other threads out while this one is without the lock.
class StreamQueue::Turn {
 public:
  explicit Turn(StreamQueue& queue) : queue_(queue), visit_(queue.communicator_.channel()) {
    if (queue.entered_) {
      fail(FERRY_ERR_INVALID,
           "another thread is in a call on comm: give each thread a communicator of its own");
    }
    queue.entered_ = true;
    queue.waiting_since_ = {};
  }
  ~Turn() { queue_.entered_ = false; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  const Shield shield_;
  StreamQueue& queue_;
  Channel::Visit visit_;
};

StreamQueue::StreamQueue(Communicator& communicator, Communicator& trial, Lock& lock, int device,
                         const Settings& settings)
    : communicator_(communicator), lock_(lock), device_(device) {
  const Turn turn(*this);
  try {
    const bool all_have_nccl = open_stream(settings);
    if (!all_have_nccl || !try_nccl(trial, settings)) {
      route_ = std::make_unique<HostRoute>(
          communicator_, lock_, *stream_,
          [this](Workspace& workspace) { server_.await_request(workspace); });
    }
    server_.add(queued_);
    server_.start(*route_);
  } catch (...) {
    communicator_.end_for_exception();
    communicator_.check_usable();
  }
}

StreamQueue::~StreamQueue() { close(); }

// Returns whether all members have the same NCCL, and GPUs of their own.
bool StreamQueue::open_stream(const Settings& settings) {
  struct Ability {
    int64_t nccl_version = 0;  // 0 without
    uint64_t gpu = 0;
  } own;
  {
    const Unlocked unlocked(lock_);
    Gpu& gpu = stream_.emplace(device_).gpu();
    link_.emplace(gpu);
    queued_ = std::make_shared<Workspace>(gpu, false);
    if (settings.nccl && communicator_.size() > 1 && nccl::library() != nullptr)
      own = {nccl::library()->version, identity_of_gpu(*stream_)};
  }
  std::vector<Ability> abilities = communicator_.gather_on_host(own);
  std::ranges::sort(abilities, {}, &Ability::gpu);
  return std::ranges::count(abilities, own.nccl_version, &Ability::nccl_version) ==
             communicator_.size() &&
         std::ranges::adjacent_find(abilities, {}, &Ability::gpu) == abilities.end();
}

// A member whose NCCL cannot start ends `trial`, which stops the others from waiting for it.
bool StreamQueue::try_nccl(Communicator& trial, const Settings& settings) {
  auto route = std::make_unique<NcclRoute>(communicator_, *stream_, settings.nccl_arithmetic);
  trial.channel().prints_recent_calls = false;
  watched_ = &trial;
  try {
    if (trial.size() > 1) {
      const nccl::UniqueId id = trial.gather_on_host(
          trial.rank() == 0 ? nccl::Communicator::unique_id() : nccl::UniqueId{})[0];
      const Unlocked unlocked(lock_);
      route->join(id, [this] { keep_waiting(); });
    }
  } catch (const Error&) {
    trial.end_for_exception();
  }
  watched_ = &communicator_;
  const Failure& failure = trial.context().failure;
  const std::vector<int> failed = communicator_.gather_on_host(failure ? 1 : 0);
  if (const auto first = std::ranges::find(failed, 1); first != failed.end()) {
    if (first - failed.begin() == trial.rank())
      warn(join("calls on \"", communicator_.context().name, "\" go through the host, because ",
                failure.text));
    return false;
  }
  communicator_.context().compares_first = true;
  route_ = std::move(route);
  return true;
}

// While NCCL connects to other ranks. Without the lock.
void StreamQueue::keep_waiting() {
  const Instant now = AwakeClock::now();
  if (waiting_since_ == Instant()) waiting_since_ = now;
  if (now - waiting_since_ < 1ms) return std::this_thread::yield();
  std::this_thread::sleep_for(200us);
  const Locked locked(lock_);
  watched_->poll();
  // The server names the late ranks of a call, so its deadline comes first.
  if (const Duration timeout = communicator_.channel().timeout; now - waiting_since_ - 5s > timeout)
    fail(FERRY_ERR_TIMEOUT, "NCCL has not connected after ", to_seconds(timeout), " s");
}

// Also puts the call behind the workspace's earlier ones, if they are on another stream.
Workspace& StreamQueue::workspace_for(void* stream, const std::optional<Capture>& capture) {
  latest_is_captured_ = capture.has_value();
  if (!capture) {
    const bool is_own = reinterpret_cast<uintptr_t>(stream) == per_thread_stream;
    const std::pair named(stream, is_own ? std::this_thread::get_id() : std::thread::id());
    if (std::exchange(latest_stream_, named) != named && queued_->is_busy())
      stream_->await_at_least(queued_->words().finished, queued_->queued);
    return *queued_;
  }
  if (captured_ != nullptr && capture_id_ == capture->id) {
    if (std::exchange(capturing_stream_, stream) != stream) link_->enter(stream);
    return *captured_;
  }
  const auto workspace = std::make_shared<Workspace>(stream_->gpu(), true);
  const std::shared_ptr<void> owner(workspace.get(),
                                    [workspace](void*) { workspace->graph_is_gone = true; });
  BorrowedStream::tie(*capture, owner);
  server_.add(workspace);
  graph_ = owner;
  capture_id_ = capture->id;
  capturing_stream_ = stream;
  return *(captured_ = workspace.get());
}

// Of `draft_` and `batch_`, without the lock.
void StreamQueue::queue_device_work(void* stream, bool with_request) {
  const ContextScope scope(stream_->gpu());
  const std::optional<Capture> capture = stream_->turn_to(stream, draft_.has_pinned_buffers);
  if (capture && with_request) {
    fail(FERRY_ERR_INVALID, "request must be NULL while the stream is being captured, since the ",
         "call runs only when the graph is launched");
  }
  Workspace& workspace = workspace_for(stream, capture);
  StreamCall& call = server_.take_call(workspace);
  call.copy_from(draft_);
  if (!call.collective) batch_.begin(*stream_, workspace, call);
  route_->prepare(call, workspace);
  bytes_queued_ = total_bytes(call.inputs) + total_bytes(call.outputs);
  server_.submit(workspace, call);
  const auto end_call = [&] {
    stream_->guard(workspace.words(), call.outputs, !batch_.has_work_afterwards());
    batch_.end(*stream_, workspace);
  };
  try {
    route_->queue(call, workspace);
  } catch (const Error&) {
    server_.let_streams_drain();
    end_call();
    throw;
  }
  end_call();
  if (capture) link_->leave(stream);
}

Request* StreamQueue::queue_draft(void* stream, bool with_request) {
  Engine& engine = communicator_.engine();
  Channel& channel = communicator_.channel();
  std::optional<UnpostedRequest> unposted;
  if (with_request)
    (*unposted.emplace(engine, channel, Request::Kind::collective)).run.outcome = Outcome::open;
  try {
    const Unlocked unlocked(lock_);
    queue_device_work(stream, with_request);
  } catch (...) {
    if (current_failure().status == FERRY_ERR_INVALID) throw;
    communicator_.end_for_exception();
    server_.let_streams_drain();
    communicator_.check_usable();
  }
  engine.messenger().links.count(route_->path(), bytes_queued_);
  if (!unposted) return nullptr;
  channel.follow_stream(**unposted, queued_->words().finished, queued_->queued);
  engine.advance(channel);
  return &unposted->posted();
}

Request* StreamQueue::queue(void* stream, const CollectiveArguments& arguments, bool with_request) {
  const Turn turn(*this);
  draft_.clear();
  batch_.clear();
  draft_.describe(arguments, device_);
  return queue_draft(stream, with_request);
}

Request* StreamQueue::queue(void* stream, std::span<const ferry_p2p> operations,
                            std::span<const View* const> views, bool with_request) {
  const Turn turn(*this);
  draft_.clear();
  batch_.clear();
  batch_.describe(operations, views, communicator_.rank(), device_, draft_);
  return queue_draft(stream, with_request);
}

bool StreamQueue::finish_calls(Duration limit) {
  const Turn turn(*this);
  const Context& context = communicator_.context();
  Instant deadline = AwakeClock::now() + communicator_.channel().timeout + 5s;
  // After a reset, no stream is left to finish them.
  while (server_.is_busy() && stream_->gpu().is_alive()) {
    const Instant now = AwakeClock::now();
    if (context.failure) deadline = std::min(deadline, now + limit);
    if (now >= deadline && context.failure) return false;
    if (now >= deadline) {
      communicator_.end(
          {FERRY_ERR_TIMEOUT, join("the stream of rank ", context.rank,
                                   " has not finished the calls on \"", context.name, "\"")});
      deadline = now + limit;
    }
    const Unlocked unlocked(lock_);
    std::this_thread::sleep_for(100us);
  }
  communicator_.channel().advance();  // for their requests
  return true;
}

void StreamQueue::close() {
  if (!route_ || std::exchange(closed_, true)) return;
  Context& context = communicator_.context();
  server_.take_no_more();
  if (communicator_.channel().has_visitors())
    communicator_.end({FERRY_ERR_PEER_LOST, join("rank ", context.rank, " left \"", context.name,
                                                 "\" in the middle of a replay")});
  const bool is_clean = !context.failure;
  const Unlocked unlocked(lock_);
  server_.stop();
  if (queued_->is_busy()) queued_->memory.abandon();
  if (!stream_->gpu().is_alive()) {
    route_->forget();
  } else if (is_clean && !server_.is_busy() && !server_.has_graphs()) {
    route_->close();
  }
  server_.let_streams_drain();
}

}  // namespace ferry
