#include "engine/executor.hpp"

#include "collective/preludes.hpp"

namespace ferry {
namespace {

// A long local step pauses this often, so that what peers are waiting for goes first.
constexpr size_t local_part_bytes = 32 * KiB;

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
        begin(queue_.front(), nullptr);
        break;
      case Phase::local_steps:
        if (!run_local_steps()) return true;
        // Now, so that the event has passed by the time the transfers end.
        if (gpu_has_work_ && open_transfers_ > 0) gpu_->mark();
        phase_ = Phase::transfers;
        break;
      case Phase::transfers:
        if (open_transfers_ > 0) return moved;
        if (round_reduces_) reduce_unfused_messages();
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
  for (Run& run : queue_) {
    run.unlink();
    run.outcome = Outcome::aborted;
  }
  phase_ = Phase::gate;
}

void Executor::start_long(Run& run, const PlannedPass* pass) {
  const bool is_next = idle();
  enqueue(run);
  if (is_next) begin(run, pass);
}

// Goes on where the fast path has stopped.
void Executor::resume(Run& run, const PlannedPass& pass, const Step* next) {
  queue_.push_back(run);
  collective_ = run.collective;
  signs_pairs_ = has_pair_counts(collective_->signature.operation);
  bind_operands();
  load(pass);
  round_end_ = next;
  post_round();
}

// `pass` is its kept plan, if the caller has looked that up.
void Executor::begin(Run& run, const PlannedPass* pass) {
  collective_ = run.collective;
  context_.calls.start(collective_->signature);
  bind_operands();
  const Operation operation = collective_->signature.operation;
  prelude_ = Prelude::vote;
  if (context_.compares_first && operation != Operation::barrier) [[unlikely]]
    prelude_ = has_pair_counts(operation) ? Prelude::compare_pairs : Prelude::compare_all;
  all_on_device_ = has_counts_ = false;
  signs_pairs_ = has_pair_counts(operation);
  passes_built_ = 0;
  load(pass != nullptr ? *pass : next_pass());
  next_round();
}

void Executor::bind_operands() {
  const CollectiveArguments& arguments = collective_->arguments;
  const int device = arguments.home().device;
  operands_ = {{arguments.in.data, arguments.out.data}, &arguments.reduction, &arguments};
  locations_ = {arguments.in.location, arguments.out.location, Location{device}};
  gpu_ = device == Location::host ? nullptr : &resources_.gpus[device];
}

const PlannedPass& Executor::next_pass() {
  Call call = collective_->arguments.call;
  signs_pairs_ = prelude_ == Prelude::compare_pairs;
  switch (std::exchange(prelude_, Prelude::none)) {
    case Prelude::compare_pairs:
      prelude_ = Prelude::compare_all;
      return plans_.prelude([&](Plan& plan) { build_pair_comparison(call, plan); });
    case Prelude::compare_all:
      prelude_ = Prelude::vote;
      return plans_.prelude([&](Plan& plan) { build_comparison(call, tuning_, plan); });
    case Prelude::vote:
      if (collective_->arguments.only_compares) return plans_.nothing();
      if (const PlannedPass* kept = plans_.find(*collective_)) {
        signs_pairs_ = has_pair_counts(call.operation);
        return *kept;
      }
      if (needs_vote(call, tuning_)) return start_vote();
      if (needs_counts(call, tuning_)) return start_count_exchange();
      break;
    case Prelude::count_votes:
      all_on_device_ = *operands_.at({Role::out}) != std::byte{0};
      release_scratch();
      bind_operands();
      break;
    case Prelude::check_counts:
      check_counts();
      release_scratch();
      bind_operands();
      break;
    case Prelude::none: break;
  }
  signs_pairs_ = has_pair_counts(call.operation) && !has_counts_;
  if (has_counts_) {
    call.collected_counts = collected_counts_;
    call.out_blocks = counted_blocks_;
  }
  call.all_on_device = all_on_device_;
  return plans_.build(call, collective_->signature, tuning_, passes_built_++);
}

// Gives that many bytes for a prelude's input, followed by as many for its output. They lie in
// scratch, which a failure keeps allocated for as long as peers can reach it.
std::byte* Executor::bind_prelude(const Plan& plan, size_t bytes) {
  const size_t offset = round_up(plan.scratch_bytes(), sizeof(uint64_t));
  release_scratch();
  scratch_ = &resources_.scratch.take(Location::host, offset + 2 * bytes);
  std::byte* const input = scratch_->data + offset;
  operands_ = {{input, input + bytes}, &unanimity};
  locations_ = {};
  gpu_ = nullptr;
  return input;
}

const PlannedPass& Executor::start_vote() {
  const Call& call = collective_->arguments.call;
  const PlannedPass& vote = plans_.prelude([&](Plan& plan) { build_vote(call, tuning_, plan); });
  *bind_prelude(vote.plan, 1) = std::byte{call.on_device};
  prelude_ = Prelude::count_votes;
  return vote;
}

const PlannedPass& Executor::start_count_exchange() {
  const Call& call = collective_->arguments.call;
  const PlannedPass& exchange = plans_.prelude(
      [&](Plan& plan) { collected_counts_.resize(build_count_exchange(call, plan)); });
  auto* counts = reinterpret_cast<uint64_t*>(
      bind_prelude(exchange.plan, call.in_blocks.size() * sizeof(uint64_t)));
  for (const Block& block : call.in_blocks) *counts++ = block.count;
  prelude_ = Prelude::check_counts;
  return exchange;
}

// A count that differs is reported as if its block had come.
void Executor::check_counts() {
  std::copy_n(reinterpret_cast<const uint64_t*>(scratch_->data), collected_counts_.size(),
              collected_counts_.begin());
  has_counts_ = true;
  const Call& call = collective_->arguments.call;
  const auto* counts = reinterpret_cast<const uint64_t*>(operands_.at({Role::out}));
  counted_blocks_.assign(call.out_blocks.begin(), call.out_blocks.end());
  for (size_t rank = 0; rank < call.out_blocks.size(); ++rank) {
    size_t& room = counted_blocks_[rank].count;
    if (counts[rank] < room && call.allows_short_blocks) {
      const size_t width = element_bytes(call.dtype);
      context_.note_short_block(call.operation, static_cast<int>(rank), counts[rank] * width,
                                room * width);
      room = counts[rank];
    }
    if (counts[rank] == room) continue;
    Receive expected;
    describe(expected, {Verb::receive, static_cast<int>(rank)}, {});
    expected.envelope.count = call.out_blocks[rank].count;
    Envelope sent = expected.envelope;
    sent.source = expected.rank;
    sent.count = counts[rank];
    return resources_.messenger.observer->on_mismatch(expected, sent);
  }
}

void Executor::load(const PlannedPass& pass) {
  pass_ = &pass;
  round_end_ = pass.plan.steps().data();
  if (sends_.size() < pass.widest_round) {
    receives_.resize(pass.widest_round);
    publications_.resize(pass.widest_round);
    sends_.resize(pass.widest_round);
  }
  const size_t bytes = pass.plan.scratch_bytes();
  if (bytes > (scratch_ != nullptr ? scratch_->bytes : 0)) {
    release_scratch();
    scratch_ = &resources_.scratch.take(location(Role::scratch).device, bytes);
  }
  if (scratch_ != nullptr) operands_.buffers.back() = scratch_->data;
}

void Executor::next_round() {
  for (;; load(next_pass())) {
    if (context_.failure) [[unlikely]]
      return;
    if (pass_->is_short) {
      round_end_ = run_at_once(
          resources_.messenger, context_, *pass_, round_end_, operands_,
          static_cast<uint32_t>(context_.calls.started()), [] { return false; }, never_waits);
    }
    if (round_end_ != std::to_address(pass_->plan.steps().end())) return post_round();
    if (!pass_->more_follow) break;
  }
  finish(queue_.front());
  queue_.front().unlink();
  phase_ = Phase::gate;
}

void Executor::post_round() {
  local_step_ = round_ = round_end_;
  local_elements_done_ = sends_posted_ = receives_posted_ = 0;
  round_reduces_ = false;
  phase_ = Phase::transfers;
  const ShmLink::Burst burst(resources_.messenger.links.shm());
  const Step* step = round_;
  for (; step->verb != Verb::end_round && !context_.failure; ++step) {
    if (is_send(step->verb)) {
      post_send(*step);
    } else if (is_transfer(step->verb)) {
      post_receive(*step);
    } else {
      phase_ = Phase::local_steps;
    }
  }
  round_end_ = step + 1;
}

// `blocks` are those of the buffer that the call passed for this direction, if it has any.
void Executor::describe(Transfer& transfer, const Step& step, std::span<const Block> blocks) {
  const Slice slice = step.message();
  transfer.context = &context_;
  transfer.open_count = &open_transfers_;
  transfer.bytes = pass_->plan.bytes(slice.form, step.count);
  transfer.data = transfer.bytes > 0 ? operands_.at(slice) : nullptr;
  transfer.location = transfer.bytes > 0 ? location(slice.role) : Location{};
  transfer.rank = step.peer;
  transfer.owner_busy = round_[1].verb != Verb::end_round;
  transfer.envelope.tag = static_cast<uint32_t>(context_.calls.started());
  transfer.envelope.sign(collective_->signature);
  if (signs_pairs_)
    transfer.envelope.count = pair_count(blocks, step.peer, collective_->arguments.call.count);
}

void Executor::post_send(const Step& step) {
  const size_t index = sends_posted_++;
  Send& send = sends_[index];
  describe(send, step, collective_->arguments.call.in_blocks);
  send.publication = nullptr;
  if (&step != round_ && publish_the_same(step, (&step)[-1])) {
    send.publication = sends_[index - 1].publication;
  } else if (publish_the_same(step, (&step)[1])) {
    send.publication = &publications_[index];
    send.publication->id = ++resources_.publications;
  }
  resources_.messenger.post(send);
}

void Executor::post_receive(const Step& step) {
  Receive& receive = receives_[receives_posted_++];
  describe(receive, step, collective_->arguments.call.out_blocks);
  const bool reduces = step.verb == Verb::receive_reduce;
  receive.fusion.reduction = nullptr;
  if (reduces && gpu_ == nullptr && step.count > 0 && operands_.reduction->op != custom_op) {
    receive.fusion = {operands_.reduction, operands_.target(step.target),
                      operands_.source(step.source), step.other.form};
  }
  receive.owner_awaits_gpu =
      gpu_ != nullptr && receive.location.device == location(Role::scratch).device;
  gpu_has_work_ |= receive.owner_awaits_gpu;
  round_reduces_ |= reduces;
  resources_.messenger.post(receive);
}

// Returns whether they are all done.
bool Executor::run_local_steps() {
  const Plan& plan = pass_->plan;
  for (; local_step_->verb != Verb::end_round; ++local_step_, local_elements_done_ = 0) {
    const Step& step = *local_step_;
    if (is_transfer(step.verb)) continue;
    const size_t first = local_elements_done_;
    const size_t width = plan.bytes(step.target.form, 1);
    const bool pauses = gpu_ == nullptr && (step.count - first) * width > local_part_bytes;
    const Step part{step.verb,
                    0,
                    pauses ? local_part_bytes / width : step.count - first,
                    plan.after(step.target, first),
                    plan.after(step.source, first),
                    plan.after(step.other, first)};
    run_local_step(part, step.target.role == Role::out && streams_own_block(step.count * width));
    local_elements_done_ += part.count;
    if (pauses) return false;
  }
  return true;
}

// It is written like the blocks that the round brings from neighbours.
bool Executor::streams_own_block(size_t bytes) const {
  const auto is_alike = [&](const Transfer& transfer) {
    return transfer.bytes >= smallest_single_copy && transfer.peer != nullptr &&
           transfer.peer->neighbour != nullptr;
  };
  Stores stores = likely_stores_for_output(bytes);
  if (sends_posted_ > 0 && is_alike(sends_[0])) {
    stores = sends_[0].announcement.stamp.way.receivers_stores();
  } else if (receives_posted_ > 0 && is_alike(receives_[0]) &&
             receives_[0].state != State::posted) {
    stores = receives_[0].stamp.way.receivers_stores();
  }
  return stores == Stores::streaming;
}

void Executor::run_local_step(const Step& step, bool streams) {
  if (step.count == 0) return;
  const size_t bytes = pass_->plan.bytes(step.target.form, step.count);
  if (gpu_ == nullptr) return operands_.compute(step, operands_.at(step.other), bytes, streams);
  gpu_has_work_ = true;
  if (operands_.reduction->op == custom_op)
    return compute_custom_on(*gpu_, resources_.scratch, operands_, step);
  const auto is_foreign = [&](Slice slice) {
    return location(slice.role).device != location(Role::scratch).device;
  };
  operands_.compute_on(*gpu_, step, bytes,
                       {is_foreign(step.target), is_foreign(step.source), is_foreign(step.other)});
}

void Executor::reduce_unfused_messages() {
  const Receive* receive = receives_.data();
  for (const Step* step = round_; step->verb != Verb::end_round; ++step) {
    if (step->verb == Verb::receive_reduce && !receive->fused) run_local_step(*step, false);
    if (step->verb == Verb::receive_reduce || step->verb == Verb::receive) ++receive;
  }
}

void Executor::for_each_awaited_rank(const std::function<void(int)>& visit) const {
  const auto visit_open = [&](const auto& transfers, size_t posted) {
    for (size_t i = 0; i < posted; ++i) {
      if (transfers[i].outcome == Outcome::open) visit(transfers[i].rank);
    }
  };
  visit_open(sends_, sends_posted_);
  visit_open(receives_, receives_posted_);
}

}  // namespace ferry
