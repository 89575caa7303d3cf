// Runs one communicator's collectives, in order, for blocking and non-blocking calls and for host
// and device memory alike. It never waits: advance does what it can and returns.
#pragma once

#include <optional>
#include <vector>

#include "engine/journal.hpp"
#include "engine/plan_cache.hpp"
#include "gpu/scratch.hpp"
#include "message/exchange.hpp"

namespace ferry {

// What all executors share.
struct Workshop {
  Exchange& exchange;
  Gpus& gpus;
  const Tuning& tuning;  // that each one starts with
  ScratchPool scratch{gpus};
  Journal journal{exchange};
};

class Executor {
 public:
  Executor(Workshop& workshop, Context& context) : workshop_(workshop), context_(context) {}
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  void enqueue(Collective& collective) {
    collective.outcome = Outcome::open;
    ++context_.calls.posted;
    queue_.push_back(collective);
  }
  bool idle() const { return queue_.empty(); }
  // Whether advance would find nothing to do until a transfer ends.
  bool blocked() const { return phase_ == Phase::transfers && open_transfers_ > 0; }
  bool waits_for_gpu() const { return !idle() && (phase_ == Phase::gate || phase_ == Phase::gpu); }

  const Tuning& tuning() const { return tuning_; }
  // Only while idle. Forgets whatever was chosen by the earlier tuning.
  void retune(const Tuning& tuning) {
    tuning_ = tuning;
    plans_.clear();
  }

  // The plan with which a blocking call on host buffers can sprint, if any.
  const PlanCache::Entry* find_sprint(const Collective& collective) {
    if (!idle() || context_.compares_first) return nullptr;
    return plans_.find_sprint(collective, context_, Shortcut(workshop_.exchange));
  }
  // In place of enqueue. If the sprint stops short, the collective is left running.
  template <typename OnceSent>
  [[gnu::always_inline]] void sprint(Collective& collective, const PlanCache::Entry& entry,
                                     OnceSent once_sent) {
    Sprint::Buffers buffers{collective.in.data, collective.out.data, nullptr};
    if (entry.sprint.needs_scratch()) {
      scratch_ = &workshop_.scratch.take(Location::host, entry.plan.scratch_bytes());
      buffers.back() = scratch_->data;
    }
    CallRecord& calls = context_.calls;
    const auto number = static_cast<uint32_t>(++calls.posted);
    const size_t step =
        entry.sprint.run(Shortcut(workshop_.exchange), buffers, number, collective.reduction, [&] {
          calls.start(collective.signature);
          return once_sent();
        });
    if (step != Sprint::finished) [[unlikely]]
      return take_over_from_sprint(collective, entry, step);
    release_scratch();
    ++calls.finished;
    collective.outcome = Outcome::delivered;
  }

  // Returns whether anything moved.
  bool advance();
  // Ends every queued collective, once the context has failed.
  void abandon();

  // As Channel::uses.
  bool uses(Bytes memory);

  // For reports: the call at the head of the queue, and the ranks that its round waits for.
  std::string title();
  template <typename Visit>
  void for_each_awaited_rank(Visit visit) const {
    const auto visit_open = [&](const auto& transfers, size_t posted) {
      for (size_t i = 0; i < posted; ++i) {
        if (transfers[i].outcome == Outcome::open) visit(transfers[i].rank);
      }
    };
    visit_open(sends_, sends_posted_);
    visit_open(receives_, receives_posted_);
  }

 private:
  enum class Phase : uint8_t { gate, local_steps, transfers, gpu };

  // What is still to be compared before the call's own plans run.
  enum class Comparison : uint8_t { none, pairs, all };

  void take_up(Collective& collective);
  void take_over_from_sprint(Collective& collective, const PlanCache::Entry& entry, size_t step);
  void begin(Collective& collective);
  void load_pass();
  void start_vote();
  void end_vote();
  void load(const PlanCache::Entry& pass);
  const PlanCache::Entry& next_comparison();
  void post_round();
  void describe(Transfer& transfer, const Step& step, Slice slice, bool busy);
  void post_send(const Step& step, bool busy);
  void post_receive(const Step& step, bool busy);
  bool run_local_steps();
  void run_local_step(const Step& step, size_t first, size_t count);
  void reduce_landings();
  void next_round();
  void release_scratch() {
    if (scratch_ != nullptr) ScratchPool::give_back(*std::exchange(scratch_, nullptr));
  }

  const Buffer& buffer(Slice slice) const { return buffers_[static_cast<size_t>(slice.role)]; }
  std::byte* address(Slice slice) const { return buffer(slice).data + slice.offset; }

  Workshop& workshop_;
  Context& context_;
  List<Collective> queue_;
  Tuning tuning_ = workshop_.tuning;
  PlanCache plans_;

  Collective* current_ = nullptr;
  const PlanCache::Entry* pass_ = nullptr;
  size_t pass_number_ = 0;
  Comparison comparison_ = Comparison::none;
  bool voting_ = false;
  const Reduction* reduction_ = nullptr;
  bool signs_pairs_ = false;       // this pass's messages carry the counts of their blocks
  std::array<Buffer, 3> buffers_;  // by Role
  ScratchPool::Allocation* scratch_ = nullptr;
  Gpu* gpu_ = nullptr;
  bool gpu_has_work_ = false;
  Ticket ticket_ = 0;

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
