// Keeping and destroying communicators, and shutting down.
#include "comm/runtime.hpp"

namespace ferry {
namespace {

constexpr Duration destroy_limit = 3s;
// Once a rank is known to be missing, only the prompt are waited for.
constexpr Duration hurried_farewell = 2s;
constexpr Duration doubtful_farewell = 30s;
constexpr Duration flush_limit = 2s;

Failure unsettled(const Context& context) {
  return {FERRY_ERR_TIMEOUT,
          join("\"", context.name, "\" is destroyed, but a peer may still reach the buffers ",
               "of its failed calls: keep them allocated and unused")};
}

}  // namespace

std::unique_ptr<Communicator> Runtime::new_communicator() {
  return std::make_unique<Communicator>(*engine_, settings_);
}

Communicator& Runtime::adopt(std::unique_ptr<Communicator> communicator) {
  const uint32_t slot = Context::slot_of(communicator->context().id);
  if (slot >= communicators_.size()) communicators_.resize(slot + 1);
  return *(communicators_[slot] = std::move(communicator));
}

Communicator& Runtime::adopt_child(std::unique_ptr<Communicator> child, Communicator& parent,
                                   std::string name, std::vector<Member> members) {
  const auto own = std::find_if(members.begin(), members.end(), [&](const Member& member) {
    return member.world_rank == roster_->rank();
  });
  const auto rank = static_cast<int>(own - members.begin());
  child->join(std::move(name), rank, std::move(members), *roster_);
  child->stream = parent.stream;
  child->channel().timeout = parent.channel().timeout;
  inform("rank ", roster_->rank(), " is rank ", rank, " of ", child->size(), " in the new \"",
         child->context().name, "\"");
  return adopt(std::move(child));
}

void Runtime::destroy(Communicator& communicator) {
  Context& context = communicator.context();
  const auto running = [&] {
    return communicator.channel().requests.find([](Request& r) { return !r.done(); }) != nullptr;
  };
  if (running()) engine_->poll_once();
  // After a failure, other threads are on their way out.
  const auto deserted = [&] { return !communicator.channel().has_visitors(); };
  if (!engine_->await(deserted, context.failure ? destroy_limit : 0s)) {
    fail(FERRY_ERR_INVALID, "another thread is waiting on comm; abort it first");
  }
  if (running() || !communicator.channel().idle()) {
    fail(FERRY_ERR_INVALID, "comm still has a request running; wait for it or cancel it first");
  }
  // Out of other threads' reach first, since winding up may let go of the lock.
  const std::unique_ptr<Communicator> last =
      std::move(communicators_[Context::slot_of(context.id)]);
  if (&communicator == world_) world_ = nullptr;
  const Failure failure = wind_up(communicator, destroy_limit) ? Failure{} : unsettled(context);
  inform("rank ", roster_->rank(), " destroys \"", context.name, "\"");
  if (failure) throw Error(failure.status, failure.text);
}

bool Runtime::uses(Bytes memory) {
  return std::ranges::any_of(communicators_,
                             [&](const std::unique_ptr<Communicator>& communicator) {
                               return communicator && communicator->channel().uses(memory);
                             });
}

// Its requests must all be done. Returns whether their buffers are the application's again.
bool Runtime::wind_up(Communicator& communicator, Duration limit) {
  Channel& channel = communicator.channel();
  const Context& context = channel.context();
  const bool settled = settle(*engine_, channel, limit);
  for (Request& request : channel.requests) request.conclude();
  if (context.failure.status == FERRY_ERR_MISMATCH && !channel.failure_reported()) {
    warn("no call was left to return this: " + context.failure.text);
  }
  return settled;
}

// Returns whether any rank has missed another.
bool Runtime::meet_for_the_last_time(bool missed_a_rank) {
  Collective vote;
  vote.call = inner_world_->call(Operation::all_reduce);
  vote.call.count = 1;
  vote.call.dtype = FERRY_BOOL;
  vote.signature = {1, 0, 0, Operation::all_reduce, FERRY_BOOL, FERRY_BOR};
  vote.reduction = {FERRY_BOOL, FERRY_BOR};
  votes_ = {missed_a_rank, false};
  vote.in.data = reinterpret_cast<std::byte*>(&votes_.mine);
  vote.out.data = reinterpret_cast<std::byte*>(&votes_.anyones);
  Channel& channel = inner_world_->channel();
  channel.patience = channel.timeout;
  channel.timeout = missed_a_rank ? hurried_farewell : std::min(channel.timeout, doubtful_farewell);
  inner_world_->check_usable();
  inner_world_->run_on_host(vote);
  // The others may have given up on this rank since they voted.
  while (exchange_->sweep()) continue;
  inner_world_->check_usable();
  return votes_.anyones;
}

Runtime::Departure Runtime::shut_down() {
  Departure departure;
  const bool missed_a_rank = exchange_->has_missed_a_rank();
  exchange_->expect_departures();
  for (const std::unique_ptr<Communicator>& communicator : communicators_) {
    if (communicator) communicator->context().left = true;
  }
  try {
    departure.all_present = !meet_for_the_last_time(missed_a_rank);
  } catch (...) {
    if (!missed_a_rank) departure.failure = current_failure();
  }
  engine_->progress_thread().stop();

  exchange_->inspect();
  const Instant deadline = AwakeClock::now() + flush_limit;
  for (const std::unique_ptr<Communicator>& communicator : communicators_) {
    if (!communicator) continue;
    Channel& channel = communicator->channel();
    if (channel.requests.find([](Request& r) { return !r.done(); }) != nullptr) {
      warn(join("ferry_finalize drops unfinished requests on \"", channel.context().name, "\""));
      exchange_->fail_context(channel.context(), {FERRY_ERR_INVALID, "Ferry was finalized"},
                              Exchange::Spread::no);
      channel.advance();
    }
    for (Request& request : channel.requests)
      for (Receive& receive : request.receives) receive.report = nullptr;
    if (!wind_up(*communicator, deadline - AwakeClock::now())) {
      departure.failure = unsettled(channel.context());
    }
  }
  if (!departure.all_present) exchange_->announce_departure();
  engine_->await([&] { return !exchange_->has_notes(); }, deadline - AwakeClock::now());
  communicators_.clear();
  inner_world_.reset();
  network_->close(Clock::now() + flush_limit);
  return departure;
}

}  // namespace ferry
