// Posting collectives.
#include <algorithm>

#include "comm/communicator.hpp"
#include "comm/requests.hpp"

namespace ferry {
namespace {

uint64_t bytes_of_call(const Call& call) {
  size_t count = call.count;
  if (call.operation == Operation::all_to_allv) {
    for (const Block& block : call.in_blocks) count += block.count;
  }
  return call.operation != Operation::split ? count * element_bytes(call.dtype) : 0;
}

}  // namespace

[[gnu::always_inline]] inline void Communicator::note_beginning(const Collective& collective,
                                                                uint64_t number, Bookmark& mark) {
  channel_.note_beginning(
      mark, {collective.signature, number, context().id, CallKind(collective.call.operation)},
      bytes_of_call(collective.call));
}

void Communicator::begin(Collective& collective, Bookmark& mark) {
  channel_.check_turn();
  const uint64_t number = context().calls.posted + 1;
  const auto note = [&] { note_beginning(collective, number, mark); };
  // Unless the call is timed, peers need not wait for the bookkeeping.
  const bool timed = engine_.workshop().journal.is_observed();
  if (timed) note();
  engine_.post(channel_, collective);
  if (!timed) note();
}

bool Communicator::locate_buffers(CollectiveArguments& arguments) const {
  const Call& call = arguments.call;
  Buffer& in = arguments.in;
  Buffer& out = arguments.out;
  const bool one_buffer = in.data == out.data && call.in_blocks.empty() && call.out_blocks.empty();
  in.location = locate(first_used(in, call.in_blocks, call.dtype));
  out.location = one_buffer ? in.location : locate(first_used(out, call.out_blocks, call.dtype));
  return follows_stream(in.location) || follows_stream(out.location);
}

void Communicator::run_as_request(const Collective& collective, bool behind_stream) {
  Request& request = post_located(collective, behind_stream);
  const Channel::Turn turn(channel_);
  finish(engine_, request);
}

void Communicator::run_on_host(Collective& collective) {
  Bookmark mark;
  Executor& executor = channel_.executor();
  const PlanCache::Entry* plan = nullptr;
  try {
    if (!engine_.workshop().journal.is_observed()) plan = executor.find_sprint(collective);
    if (plan != nullptr) {
      executor.sprint(
          collective, *plan, [&]() __attribute__((always_inline)) {
            note_beginning(collective, context().calls.posted, mark);
            return engine_.may_spin();
          });
      if (collective.outcome == Outcome::delivered) [[likely]]
        return channel_.note_end(mark, FERRY_OK);
    }
  } catch (...) {
    channel_.fail_for_exception();
    if (mark.serial != 0) channel_.note_end(mark, context().failure.status);
    throw_failure();
  }
  if (plan != nullptr) {
    engine_.carry_on(channel_);
  } else {
    begin(collective, mark);
  }
  await_end(collective, mark);
}

[[gnu::noinline]] void Communicator::await_end(Collective& collective, Bookmark& mark) {
  const Channel::Turn turn(channel_);
  wait_until(
      engine_, channel_, [&] { return collective.outcome != Outcome::open; },
      [&] { return stall_of_collectives(channel_); });
  if (collective.outcome == Outcome::delivered) [[likely]]
    return channel_.note_end(mark, FERRY_OK);
  channel_.note_end(mark, context().failure.status);
  settle(engine_, channel_, std::exchange(channel_.settling_allowance, 0s));
  throw_failure();
}

Request& Communicator::post(const CollectiveArguments& arguments) {
  if (!sees_cuda() || arguments.out.location.on_device()) return post_located(arguments, false);
  CollectiveArguments located = arguments;
  const bool behind_stream = locate_buffers(located);
  return post_located(located, behind_stream);
}

Request& Communicator::post_located(const CollectiveArguments& arguments, bool behind_stream) {
  Draft draft(engine_, channel_, Request::Kind::collective);
  Request& request = *draft;
  Collective& collective = request.collective;
  static_cast<CollectiveArguments&>(collective) = arguments;
  Call& call = collective.call;
  request.in_blocks.assign(call.in_blocks.begin(), call.in_blocks.end());
  request.out_blocks.assign(call.out_blocks.begin(), call.out_blocks.end());
  call.in_blocks = request.in_blocks;
  call.out_blocks = request.out_blocks;
  collective.gates = &request.gates;
  if (behind_stream) {
    request.gates.cover(engine_.workshop().gpus, stream, collective.in.location);
    request.gates.cover(engine_.workshop().gpus, stream, collective.out.location);
  }
  const Location& home = collective.home();
  call.on_device = home.on_device();
  if (reduces(call.operation)) request.gates.cover_kernels(engine_.workshop().gpus, home);
  begin(collective, request.bookmark);
  return draft.posted();
}

}  // namespace ferry
