#include "engine/executor.hpp"

#include <algorithm>

#include "collective/preludes.hpp"
#include "memory/copy.hpp"

namespace ferry {
namespace {

// A long local step pauses this often, so that what peers are waiting for goes first.
constexpr size_t local_piece_bytes = 32 * KiB;

constexpr Reduction unanimity{FERRY_BOOL, FERRY_BAND};

// Such a round follows the last one in the GPU's queue, so the host need not wait in between.
bool is_local_round(const Plan& plan, const Step* step) {
  if (step == std::to_address(plan.steps().end())) return false;
  while (step->verb != Verb::end_round && !is_transfer(step->verb)) ++step;
  return step->verb == Verb::end_round;
}

bool publish_the_same(const Step& one, const Step& other) {
  return one.verb == Verb::publish && other.verb == Verb::publish && one.source == other.source &&
         one.count == other.count;
}

// The count that this rank passed for its block to or from `peer`.
uint64_t pair_count(const Call& call, std::span<const Block> blocks, int peer) {
  return blocks.empty() ? call.count : blocks[static_cast<size_t>(peer)].count;
}

}  // namespace

Executor::~Executor() {
  if (scratch_ != nullptr && !context_.settled())
    ScratchPool::abandon(*std::exchange(scratch_, nullptr));
  release_scratch();
}

bool Executor::advance() {
  for (bool moved = false;; moved = true) {
    if (context_.failure) [[unlikely]] {
      moved |= !idle();
      abandon();
      return moved;
    }
    switch (phase_) {
      case Phase::gate:
        if (idle()) return moved;
        if (Gates* gates = queue_.front().gates; gates != nullptr && !gates->are_open())
          return moved;
        begin(queue_.front());
        break;
      case Phase::local_steps:
        if (!run_local_steps()) return true;
        // Now, so that the event has passed by the time the transfers end.
        if (gpu_has_work_ && open_transfers_ > 0) gpu_->mark();
        phase_ = Phase::transfers;
        break;
      case Phase::transfers:
        if (open_transfers_ > 0) return moved;
        if (round_reduces_) reduce_landings();
        if (gpu_has_work_ && !is_local_round(pass_->plan, round_end_)) {
          gpu_has_work_ = false;
          ticket_ = gpu_->mark();
          phase_ = Phase::gpu;
        } else {
          next_round();
        }
        break;
      case Phase::gpu:
        if (!gpu_->reached(ticket_)) return moved;
        next_round();
        break;
    }
  }
}

void Executor::abandon() {
  if (gpu_ != nullptr) drain_quietly(*std::exchange(gpu_, nullptr));
  for (Collective& collective : queue_) {
    collective.unlink();
    collective.outcome = Outcome::aborted;
  }
  phase_ = Phase::gate;
}

void Executor::take_up(Collective& collective) {
  current_ = &collective;
  reduction_ = &collective.reduction;
  const int device = collective.home().device;
  buffers_ = {collective.in, collective.out, Buffer{nullptr, {device}}};
  gpu_ = device == Location::host ? nullptr : &workshop_.gpus[device];
  pass_number_ = 0;
}

void Executor::take_over_from_sprint(Collective& collective, const PlanCache::Entry& entry,
                                     size_t step) {
  collective.outcome = Outcome::open;
  queue_.push_back(collective);
  take_up(collective);
  signs_pairs_ = false;
  load(entry);
  round_end_ += step;
  next_round();
}

void Executor::begin(Collective& collective) {
  context_.calls.start(collective.signature);
  take_up(collective);
  const Operation operation = collective.call.operation;
  if (context_.compares_first && operation != Operation::barrier) [[unlikely]] {
    comparison_ = has_pair_counts(operation) ? Comparison::pairs : Comparison::all;
  }
  load_pass();
  next_round();
}

const PlanCache::Entry& Executor::next_comparison() {
  const bool pairs = comparison_ == Comparison::pairs;
  comparison_ = pairs ? Comparison::all : Comparison::none;
  signs_pairs_ = pairs;
  return plans_.prelude([&](Plan& plan) {
    if (pairs) return build_pair_comparison(current_->call, plan);
    build_comparison(current_->call, tuning_, plan);
  });
}

void Executor::load_pass() {
  if (comparison_ != Comparison::none) return load(next_comparison());
  const Call& call = current_->call;
  const PlanCache::Entry* pass = nullptr;
  if (voting_) {
    end_vote();
  } else if (pass_number_ == 0) {
    pass = plans_.recall(*current_);
    if (pass == nullptr && needs_vote(call, tuning_)) return start_vote();
  }
  signs_pairs_ = has_pair_counts(call.operation);
  load(pass != nullptr ? *pass : plans_.build(*current_, tuning_, pass_number_));
  ++pass_number_;
}

// The two ballots lie in scratch, which a failure keeps allocated for as long as peers can reach
// it.
void Executor::start_vote() {
  const PlanCache::Entry& vote =
      plans_.prelude([&](Plan& plan) { build_vote(current_->call, tuning_, plan); });
  release_scratch();
  scratch_ = &workshop_.scratch.take(Location::host, vote.plan.scratch_bytes() + 2);
  std::byte* const ballots = scratch_->data + vote.plan.scratch_bytes();
  ballots[0] = std::byte{current_->call.on_device};
  buffers_ = {Buffer{ballots, {}}, Buffer{ballots + 1, {}}, Buffer{}};
  reduction_ = &unanimity;
  gpu_ = nullptr;
  signs_pairs_ = false;
  voting_ = true;
  load(vote);
}

void Executor::end_vote() {
  current_->call.all_on_device = *address({Role::out}) != std::byte{0};
  voting_ = false;
  release_scratch();
  take_up(*current_);
}

void Executor::load(const PlanCache::Entry& pass) {
  pass_ = &pass;
  round_end_ = pass_->plan.steps().data();
  if (sends_.size() < pass_->widest_round) {
    sends_.resize(pass_->widest_round);
    receives_.resize(pass_->widest_round);
    publications_.resize(pass_->widest_round);
  }
  const size_t bytes = pass_->plan.scratch_bytes();
  Buffer& scratch = buffers_[static_cast<size_t>(Role::scratch)];
  if (bytes > (scratch_ != nullptr ? scratch_->bytes : 0)) {
    release_scratch();
    scratch_ = &workshop_.scratch.take(scratch.location.device, bytes);
  }
  if (scratch_ != nullptr) scratch.data = scratch_->data;
}

void Executor::next_round() {
  while (round_end_ == std::to_address(pass_->plan.steps().end())) {
    if (pass_->more_passes) {
      load_pass();
      continue;
    }
    release_scratch();
    ++context_.calls.finished;
    current_->unlink();
    current_->outcome = Outcome::delivered;
    phase_ = Phase::gate;
    return;
  }
  post_round();
}

void Executor::post_round() {
  local_step_ = round_ = round_end_;
  local_elements_done_ = sends_posted_ = receives_posted_ = 0;
  round_reduces_ = false;
  bool has_local_steps = false;
  const bool busy = round_[1].verb != Verb::end_round;
  const Step* step = round_;
  for (; step->verb != Verb::end_round && !context_.failure; ++step) {
    if (is_send(step->verb)) {
      post_send(*step, busy);
    } else if (is_transfer(step->verb)) {
      post_receive(*step, busy);
    } else {
      has_local_steps = true;
    }
  }
  round_end_ = step + 1;
  phase_ = has_local_steps ? Phase::local_steps : Phase::transfers;
}

void Executor::describe(Transfer& transfer, const Step& step, Slice slice, bool busy) {
  transfer.context = &context_;
  transfer.open_count = &open_transfers_;
  transfer.bytes = pass_->plan.bytes(slice.form, step.count);
  transfer.data = transfer.bytes > 0 ? address(slice) : nullptr;
  transfer.location = transfer.bytes > 0 ? buffer(slice).location : Location{};
  transfer.rank = step.peer;
  transfer.owner_busy = busy;
  transfer.envelope.tag = static_cast<uint32_t>(context_.calls.started());
  transfer.envelope.sign(current_->signature);
}

void Executor::post_send(const Step& step, bool busy) {
  const size_t index = sends_posted_++;
  Send& send = sends_[index];
  describe(send, step, step.source, busy);
  const Call& call = current_->call;
  if (signs_pairs_) send.envelope.count = pair_count(call, call.in_blocks, step.peer);
  send.publication = nullptr;
  if (&step != round_ && publish_the_same(step, (&step)[-1])) {
    send.publication = sends_[index - 1].publication;
  } else if (publish_the_same(step, (&step)[1])) {
    send.publication = &publications_[index];
    send.publication->id = workshop_.exchange.next_publication_id();
  }
  workshop_.exchange.post(send);
}

void Executor::post_receive(const Step& step, bool busy) {
  Receive& receive = receives_[receives_posted_++];
  const bool reduces = step.verb == Verb::receive_reduce;
  describe(receive, step, reduces ? step.other : step.target, busy);
  const Call& call = current_->call;
  if (signs_pairs_) {
    receive.envelope.count = pair_count(call, call.out_blocks, step.peer);
  }
  receive.fusion.reduction = nullptr;
  if (reduces && gpu_ == nullptr && step.count > 0) {
    receive.fusion = {reduction_,
                      {address(step.target), step.target.form},
                      {address(step.source), step.source.form},
                      step.other.form};
  }
  const Location& own = buffers_[static_cast<size_t>(Role::scratch)].location;
  receive.owner_awaits_gpu = own.on_device() && receive.location.device == own.device;
  gpu_has_work_ |= receive.owner_awaits_gpu;
  round_reduces_ |= reduces;
  workshop_.exchange.post(receive);
}

// Returns whether they are all done.
bool Executor::run_local_steps() {
  for (; local_step_->verb != Verb::end_round; ++local_step_, local_elements_done_ = 0) {
    const Step& step = *local_step_;
    if (is_transfer(step.verb)) continue;
    const size_t left = step.count - local_elements_done_;
    const bool pauses =
        gpu_ == nullptr && pass_->plan.bytes(step.target.form, left) > local_piece_bytes;
    const size_t count = pauses ? local_piece_bytes / pass_->plan.bytes(step.target.form, 1) : left;
    run_local_step(step, local_elements_done_, count);
    local_elements_done_ += count;
    if (pauses) return false;
  }
  return true;
}

void Executor::run_local_step(const Step& step, size_t first, size_t count) {
  if (count == 0) return;
  const Plan& plan = pass_->plan;
  const auto source = [&](Slice slice) {
    return Source{address(plan.after(slice, first)), slice.form};
  };
  const Target target{address(plan.after(step.target, first)), step.target.form};
  const Reduction& reduction = *reduction_;
  if (gpu_ == nullptr) {
    switch (step.verb) {
      case Verb::copy:
        return copy_own(target.data, source(step.source).data, plan.bytes(target.form, count),
                        step.target.role == Role::out ? plan.bytes(target.form, step.count) : 0);
      case Verb::convert: return convert(reduction, target, source(step.source), count);
      case Verb::fill_identity: return fill_identity(reduction, target.data, count);
      default: return reduce(reduction, target, source(step.source), source(step.other), count);
    }
  }
  gpu_has_work_ = true;
  const int device = buffers_[static_cast<size_t>(Role::scratch)].location.device;
  const auto is_foreign = [&](Slice slice) { return buffer(slice).location.device != device; };
  const Gpu::Foreign foreign{is_foreign(step.target), is_foreign(step.source),
                             is_foreign(step.other)};
  switch (step.verb) {
    case Verb::copy:
      return gpu_->copy(target.data, source(step.source).data, plan.bytes(target.form, count));
    case Verb::convert:
      return gpu_->convert(reduction, target, source(step.source), count, foreign);
    case Verb::fill_identity: return gpu_->fill_identity(reduction, target.data, count, foreign);
    default:
      return gpu_->reduce(reduction, target, source(step.source), source(step.other), count,
                          foreign);
  }
}

// Reduces the messages that could not be reduced as they arrived.
void Executor::reduce_landings() {
  const Receive* receive = receives_.data();
  for (const Step* step = round_; step->verb != Verb::end_round; ++step) {
    if (step->verb == Verb::receive_reduce && !receive->fused)
      run_local_step(*step, 0, step->count);
    if (step->verb == Verb::receive_reduce || step->verb == Verb::receive) ++receive;
  }
}

bool Executor::uses(Bytes memory) {
  return nullptr != queue_.find([&](const Collective& queued) {
    const Call& call = queued.call;
    return address_in(memory, first_used(queued.in, call.in_blocks, call.dtype)) ||
           address_in(memory, first_used(queued.out, call.out_blocks, call.dtype));
  });
}

std::string Executor::title() {
  if (idle()) return join("a collective on \"", context_.name, "\"");
  return context_.title(queue_.front().signature.operation, context_.calls.finished + 1);
}

}  // namespace ferry
