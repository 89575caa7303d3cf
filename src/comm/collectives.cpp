// Posting collectives.
#include <algorithm>

#include "comm/communicator.hpp"
#include "comm/requests.hpp"

namespace ferry {
namespace {

[[gnu::always_inline]] inline uint64_t bytes_of_call(const Call& call) {
  size_t count = call.count;
  if (call.operation == Operation::all_to_allv) {
    for (const Block& block : call.in_blocks) count += block.count;
  }
  return call.operation != Operation::split ? count * element_bytes(call.dtype) : 0;
}

CollectiveArguments with_own_blocks(CollectiveArguments arguments, std::vector<Block>& in,
                                    std::vector<Block>& out) {
  Call& call = arguments.call;
  in.assign(call.in_blocks.begin(), call.in_blocks.end());
  out.assign(call.out_blocks.begin(), call.out_blocks.end());
  call.in_blocks = in;
  call.out_blocks = out;
  return arguments;
}

}  // namespace

[[gnu::always_inline]] inline void Communicator::note_beginning(const Collective& collective,
                                                                uint64_t number,
                                                                JournalMark& mark) {
  const Call& call = collective.arguments.call;
  channel_.note_beginning(mark,
                          {collective.signature, number, context().id, CallKind(call.operation)},
                          bytes_of_call(call));
}

bool Communicator::locate_buffers(CollectiveArguments& arguments) const {
  Call& call = arguments.call;
  Buffer& in = arguments.in;
  Buffer& out = arguments.out;
  const bool is_known = out.location.on_device();
  if (!is_known) {
    const bool same = in.data == out.data && call.in_blocks.empty() && call.out_blocks.empty();
    in.location = locate(first_used(in, call.in_blocks, call.dtype));
    out.location = same ? in.location : locate(first_used(out, call.out_blocks, call.dtype));
  }
  call.on_device = arguments.home().on_device();
  return !is_known && (follows_stream(in.location) || follows_stream(out.location));
}

void Communicator::run_without_request(const Collective& collective) {
  channel_.check_turn();
  Run run{{}, &collective};
  JournalMark mark;
  const uint64_t number = context().calls.posted + 1;
  // Unless the call is timed, peers need not wait for the bookkeeping.
  const auto note = [&]() __attribute__((always_inline)) {
    if (mark.serial == 0) note_beginning(collective, number, mark);
  };
  if (engine_.resources().journal.is_observed()) [[unlikely]]
    note();
  try {
    channel_.executor().start(
        run,
        [&]() __attribute__((always_inline)) {
          note();
          return engine_.may_spin();
        },
        [&](const Peer& peer) { return context().unexpected.empty() && engine_.yield_for(peer); });
  } catch (...) {
    channel_.fail_for_exception();
    run.outcome = Outcome::aborted;
    note();
  }
  if (run.outcome != Outcome::delivered) [[unlikely]]
    return await_end(run, mark);
  channel_.note_end(mark, FERRY_OK);
}

[[gnu::noinline]] void Communicator::await_end(const Run& run, JournalMark& mark) {
  const Channel::Turn turn(channel_);
  engine_.advance(channel_);
  wait_until(
      engine_, channel_, [&] { return run.outcome != Outcome::open; },
      [&] { return stall_of_collectives(channel_); });
  if (run.outcome == Outcome::delivered) [[likely]]
    return channel_.note_end(mark, FERRY_OK);
  channel_.note_end(mark, context().failure.status);
  settle(engine_, channel_, std::exchange(channel_.settling_limit, 0s));
  throw_failure();
}

Request& Communicator::post(const Collective& collective) {
  channel_.check_turn();
  UnpostedRequest unposted(engine_, channel_, Request::Kind::collective);
  Request& request = *unposted;
  const CollectiveArguments& arguments = collective.arguments;
  const Call& call = arguments.call;
  request.run.collective = &request.collective.emplace(
      [&] { return with_own_blocks(arguments, request.in_blocks, request.out_blocks); });
  request.run.gates = &request.gates;
  request.gates.clear();
  if (arguments.follows_stream) {
    request.gates.cover(gpus(), stream, arguments.in.location);
    request.gates.cover(gpus(), stream, arguments.out.location);
  }
  if (reduces(call.operation)) request.gates.cover_kernels(gpus(), arguments.home());
  note_beginning(collective, context().calls.posted + 1, request.mark);
  channel_.backend().enqueue(request.run);
  engine_.advance(channel_);
  return unposted.posted();
}

void Communicator::finish(Request& request) {
  const Channel::Turn turn(channel_);
  ferry::finish(engine_, request);
}

void Communicator::replace_rules(std::shared_ptr<const TuningRules> rules) {
  if (!rules) rules = engine_.resources().tuning.rules;
  // Collectives run in order, so this also waits out those that the old rules planned.
  run_on_host(Operation::barrier, [&](CollectiveArguments& barrier) {
    barrier.digest = (rules ? rules->digest() : 0) | 1U;  // an ordinary barrier's is 0
  });
  Tuning tuning = channel_.executor().tuning();
  tuning.rules = std::move(rules);
  channel_.executor().retune(tuning);
}

}  // namespace ferry
