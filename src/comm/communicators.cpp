#include "comm/communicators.hpp"

#include "comm/directory.hpp"
#include "comm/requests.hpp"
#include "comm/stream/stream_queue.hpp"
#include "gpu/nccl_comm.hpp"

namespace ferry {
namespace {

constexpr Duration destroy_limit = 3s;
// For the last meeting, once a rank is known to be missing or may be stuck.
constexpr Duration limit_after_a_loss = 2s;
constexpr Duration limit_after_an_abort = 30s;
constexpr Duration flush_limit = 2s;

Failure unsettled(const Context& context) {
  return {FERRY_ERR_TIMEOUT,
          join("\"", context.name, "\" is destroyed, but a peer may still reach the buffers ",
               "of its failed calls: keep them allocated and unused")};
}

}  // namespace

Communicators::Communicators(Runtime& runtime, uint32_t generation)
    : runtime_(runtime),
      engine_(runtime.engine()),
      generation_(generation),
      inner_world_(new_world("finalize")),
      world_(&adopt(new_world("world"))) {
  inner_world_->channel().prints_recent_calls = false;
  world_->context().compares_first = runtime.roster().any_debugs_in_detail();
}

Communicators::~Communicators() {
  for (const std::unique_ptr<Communicator>& communicator : by_slot_) {
    if (communicator) disown(*communicator);
  }
}

// The first contexts get the same ids on every rank.
std::unique_ptr<Communicator> Communicators::new_world(const char* name) {
  const Roster& roster = runtime_.roster();
  std::unique_ptr<Communicator> world = new_communicator();
  std::vector<Member> members;
  members.reserve(static_cast<size_t>(roster.size()));
  for (int rank = 0; rank < roster.size(); ++rank) members.push_back({rank, world->context().id});
  world->join(name, roster.rank(), std::move(members), roster);
  return world;
}

std::unique_ptr<Communicator> Communicators::new_communicator() {
  return std::make_unique<Communicator>(engine_, runtime_.settings());
}

Communicator& Communicators::adopt(std::unique_ptr<Communicator> communicator) {
  const uint32_t slot = Context::slot_of(communicator->context().id);
  if (slot >= by_slot_.size()) by_slot_.resize(slot + 1);
  communicator->handle = uint64_t{generation_} << 32 | communicator->context().id;
  directory.add(communicator->handle, {communicator->rank(), communicator->size()});
  return *(by_slot_[slot] = std::move(communicator));
}

std::unique_ptr<Communicator> Communicators::disown(const Communicator& communicator) {
  directory.remove(communicator.handle);
  if (&communicator == world_) world_ = nullptr;
  return std::move(by_slot_[Context::slot_of(communicator.context().id)]);
}

Communicator& Communicators::adopt_child(std::unique_ptr<Communicator> child, Communicator& parent,
                                         std::string name, std::vector<Member> members) {
  const auto own = std::find_if(members.begin(), members.end(), [&](const Member& member) {
    return member.world_rank == runtime_.roster().rank();
  });
  const auto rank = static_cast<int>(own - members.begin());
  child->join(std::move(name), rank, std::move(members), runtime_.roster());
  child->stream = parent.stream;
  child->channel().timeout = parent.channel().timeout;
  inform("rank ", runtime_.roster().rank(), " is rank ", rank, " of ", child->size(),
         " in the new \"", child->context().name, "\"");
  return adopt(std::move(child));
}

void Communicators::destroy(Communicator& communicator) {
  Context& context = communicator.context();
  const auto running = [&] {
    return communicator.channel().requests.find([](Request& r) { return !r.done(); }) != nullptr;
  };
  StreamQueue* const queue = communicator.stream_queue.get();
  const bool drained = queue == nullptr || queue->finish_calls(destroy_limit);
  if (running()) engine_.poll_once();
  // After a failure, other threads are on their way out.
  const auto deserted = [&] { return !communicator.channel().has_visitors(); };
  if (!engine_.await(deserted, context.failure ? destroy_limit : 0s)) {
    fail(FERRY_ERR_INVALID, "another thread is waiting on comm; abort it first");
  }
  if (running() || !communicator.channel().idle()) {
    fail(FERRY_ERR_INVALID, "comm still has a request running; wait for it or cancel it first");
  }
  // Out of other threads' reach first, since winding up may let go of the lock.
  const std::unique_ptr<Communicator> last = disown(communicator);
  if (queue != nullptr) queue->close();
  Failure failure = wind_up(communicator, destroy_limit) ? Failure{} : unsettled(context);
  if (!drained) {
    failure = {FERRY_ERR_TIMEOUT,
               join("\"", context.name, "\" is destroyed, but its stream has yet to come to its ",
                    "failed calls: keep their buffers allocated until it has")};
  }
  inform("rank ", runtime_.roster().rank(), " destroys \"", context.name, "\"");
  if (failure) throw Error(failure.status, failure.text);
}

bool Communicators::finish_request(uint64_t handle) {
  if (engine_.requests().release_receipt(handle)) return true;
  Request* request = engine_.requests().find(handle);
  if (request != nullptr) finish(engine_, *request);
  return request != nullptr;
}

// Its requests must all be done. Returns whether their buffers are the application's again.
bool Communicators::wind_up(Communicator& communicator, Duration limit) {
  Channel& channel = communicator.channel();
  const Context& context = channel.context();
  const bool settled = settle(engine_, channel, limit);
  for (Request& request : channel.requests) request.conclude();
  if (context.failure.status == FERRY_ERR_MISMATCH && !channel.failure_reported()) {
    warn("no call was left to return this: " + context.failure.text);
  }
  return settled;
}

// Returns whether any rank has missed another.
bool Communicators::meet_for_the_last_time(bool missed_a_rank) {
  votes_ = {missed_a_rank, false};
  Channel& channel = inner_world_->channel();
  channel.warning_only_after = channel.timeout;
  channel.timeout =
      missed_a_rank ? limit_after_a_loss : std::min(channel.timeout, limit_after_an_abort);
  inner_world_->check_usable();
  inner_world_->run_on_host(Operation::all_reduce, [&](CollectiveArguments& vote) {
    vote.call.count = 1;
    vote.call.dtype = FERRY_BOOL;
    vote.reduction = {FERRY_BOOL, FERRY_BOR};
    vote.in.data = reinterpret_cast<std::byte*>(&votes_.mine);
    vote.out.data = reinterpret_cast<std::byte*>(&votes_.anyones);
  });
  // The others may have given up on this rank since they voted.
  while (engine_.messenger().sweep()) continue;
  inner_world_->check_usable();
  return votes_.anyones;
}

Communicators::Ending Communicators::shut_down() {
  Ending ending;
  close_stream_queues();
  Health& health = engine_.health();
  const bool missed_a_rank = health.failures.missed_a_rank;
  health.failures.all_may_leave = true;
  for (const std::unique_ptr<Communicator>& communicator : by_slot_) {
    if (communicator) communicator->context().finalizing = true;
  }
  try {
    ending.all_present = !meet_for_the_last_time(missed_a_rank);
  } catch (...) {
    if (!missed_a_rank) ending.failure = current_failure();
  }
  engine_.progress_thread().stop();

  health.inspect();
  const Instant deadline = AwakeClock::now() + flush_limit;
  for (const std::unique_ptr<Communicator>& communicator : by_slot_) {
    if (!communicator) continue;
    Channel& channel = communicator->channel();
    if (channel.requests.find([](Request& r) { return !r.done(); }) != nullptr) {
      warn(join("ferry_finalize drops unfinished requests on \"", channel.context().name, "\""));
      engine_.health().failures.fail(channel.context(), {FERRY_ERR_INVALID, "Ferry was finalized"},
                                     Tell::nobody);
      channel.advance();
    }
    for (Request& request : channel.requests)
      for (Receive& receive : request.receives) receive.report = nullptr;
    if (!wind_up(*communicator, deadline - AwakeClock::now())) {
      ending.failure = unsettled(channel.context());
    }
  }
  if (!ending.all_present) health.announce_leaving();
  engine_.await([&] { return !engine_.messenger().control.has_unsent(); },
                deadline - AwakeClock::now());
  for (const std::unique_ptr<Communicator>& communicator : by_slot_) {
    if (communicator) disown(*communicator);
  }
  inner_world_.reset();
  runtime_.close(flush_limit);
  nccl::Communicator::await_endings(flush_limit);
  return ending;
}

}  // namespace ferry
