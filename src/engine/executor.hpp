// The back end in which the host drives a collective's plans, for blocking and non-blocking calls
// and for host and device memory alike.
#pragma once

#include "engine/backend.hpp"
#include "engine/journal.hpp"
#include "engine/steps.hpp"
#include "gpu/scratch.hpp"
#include "health/health.hpp"

namespace ferry {

// What all communicators share.
struct Resources {
  Messenger& messenger;
  Health& health;
  Gpus& gpus;
  const Tuning& tuning;  // that each one starts with
  ScratchPool scratch{gpus};
  Journal journal{messenger};
  uint64_t publications = 0;  // numbers them
};

class Executor final : public Backend {
 public:
  Executor(Resources& resources, Context& context) : Backend(context), resources_(resources) {}
  ~Executor();

  // In place of enqueue, for a run on host memory with no gates. If its plan is short, this may
  // finish it without ever queueing it. The callbacks are as for run_at_once, and `once_sent`
  // always runs.
  template <typename OnceSent, typename WaitFor>
  [[gnu::always_inline]] void start(Run& run, OnceSent once_sent, WaitFor wait_for) {
    const Collective& collective = *run.collective;
    const PlannedPass* pass =
        idle() && !context_.compares_first ? plans_.find(collective) : nullptr;
    if (pass == nullptr || !pass->is_short) [[unlikely]]
      return start_long(run, pass), void(once_sent());
    const CollectiveArguments& arguments = collective.arguments;
    const size_t scratch_bytes = pass->short_scratch_bytes;
    if (scratch_bytes > 0) [[unlikely]]
      scratch_ = &resources_.scratch.take(Location::host, scratch_bytes);
    const Operands operands{
        {arguments.in.data, arguments.out.data, scratch_ ? scratch_->data : nullptr},
        &arguments.reduction,
        &arguments};
    CallRecord& calls = context_.calls;
    const std::span<const Step> steps = pass->plan.steps();
    const Step* next = run_at_once(
        resources_.messenger, context_, *pass, steps.data(), operands,
        static_cast<uint32_t>(++calls.posted),
        [&]() __attribute__((always_inline)) {
          calls.start(collective.signature);
          return once_sent();
        },
        wait_for);
    if (next != std::to_address(steps.end())) [[unlikely]]
      return resume(run, *pass, next);
    finish(run);
  }

  bool advance() override;
  void abandon() override;
  bool waits_for_gpu() const override {
    return !idle() && (phase_ == Phase::gate || phase_ == Phase::gpu);
  }
  void for_each_awaited_rank(const std::function<void(int)>& visit) const override;

  const Tuning& tuning() const { return tuning_; }
  // Only while idle. Forgets whatever was chosen by the earlier tuning.
  void retune(const Tuning& tuning) {
    tuning_ = tuning;
    plans_.clear();
  }

 private:
  enum class Phase : uint8_t { gate, local_steps, transfers, gpu };
  // The passes that may go before a call's own, in their order.
  enum class Prelude : uint8_t {
    compare_pairs,
    compare_all,
    vote,
    count_votes,
    check_counts,
    none
  };

  void start_long(Run& run, const PlannedPass* pass);
  void resume(Run& run, const PlannedPass& pass, const Step* next);
  void begin(Run& run, const PlannedPass* pass);
  void bind_operands();
  const PlannedPass& next_pass();
  const PlannedPass& start_vote();
  const PlannedPass& start_count_exchange();
  void check_counts();
  std::byte* bind_prelude(const Plan& plan, size_t bytes);
  void load(const PlannedPass& pass);
  void next_round();
  void post_round();
  void describe(Transfer& transfer, const Step& step, std::span<const Block> blocks);
  void post_send(const Step& step);
  void post_receive(const Step& step);
  bool run_local_steps();
  void run_local_step(const Step& step, bool streams);
  bool streams_own_block(size_t bytes) const;
  void reduce_unfused_messages();
  void release_scratch() {
    if (scratch_ != nullptr) ScratchPool::give_back(*std::exchange(scratch_, nullptr));
  }
  void finish(Run& run) {
    release_scratch();
    ++context_.calls.finished;
    run.outcome = Outcome::delivered;
  }
  const Location& location(Role role) const { return locations_[static_cast<size_t>(role)]; }

  Resources& resources_;
  Tuning tuning_ = resources_.tuning;
  PlanCache plans_{resources_.messenger, context_};
  ScratchPool::Allocation* scratch_ = nullptr;

  // Of the running call.
  const Collective* collective_ = nullptr;
  Prelude prelude_ = Prelude::none;
  bool all_on_device_ = false;  // by the vote
  bool has_counts_ = false;     // from the exchange of counts
  std::vector<uint64_t> collected_counts_;
  std::vector<Block> counted_blocks_;  // the output's, as long as their senders have said
  size_t passes_built_ = 0;
  Operands operands_;
  std::array<Location, 3> locations_;  // by Role
  Gpu* gpu_ = nullptr;
  bool gpu_has_work_ = false;
  Ticket ticket_ = 0;

  // Of its pass.
  const PlannedPass* pass_ = nullptr;
  bool signs_pairs_ = false;  // its messages carry the counts of their blocks

  // Of its round.
  Phase phase_ = Phase::gate;
  const Step* round_ = nullptr;
  const Step* round_end_ = nullptr;
  const Step* local_step_ = nullptr;
  size_t local_elements_done_ = 0;
  std::vector<Send> sends_;
  std::vector<Receive> receives_;
  std::vector<Publication> publications_;
  size_t sends_posted_ = 0;
  size_t receives_posted_ = 0;
  size_t open_transfers_ = 0;
  bool round_reduces_ = false;
};

}  // namespace ferry
