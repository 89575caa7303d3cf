// A reducer's step.
#include "training/reducer.hpp"

#include "training/agreement.hpp"

namespace ferry::training {

// Keeps hooks and other threads out of a call that lets go of the lock.
class Reducer::Driving {
 public:
  explicit Driving(Reducer& reducer) : reducer_(reducer) {
    reducer.check_at_rest();
    reducer.ranks().communicator().check_usable();
    reducer.driving_ = true;
  }
  ~Driving() { reducer_.driving_ = false; }
  Driving(const Driving&) = delete;
  Driving& operator=(const Driving&) = delete;

 private:
  Reducer& reducer_;
};

void Reducer::check_at_rest() const {
  if (driving_) {
    fail(FERRY_ERR_INVALID, "reducer is inside another call: a hook or callback may only read it, ",
         "and threads must take turns");
  }
}

Ranks Reducer::ranks() const {
  Communicator* communicator = find_communicator();
  if (communicator == nullptr) fail(FERRY_ERR_INVALID, "reducer's communicator has been destroyed");
  return Ranks(*communicator);
}

std::string Reducer::title(size_t index) const {
  return with_name(join("gradient ", index), gradients_[index].name.c_str());
}

void Reducer::refuse_unmarked(const char* remedy) const {
  const auto first = std::find_if(gradients_.begin(), gradients_.end(),
                                  [](const Gradient& g) { return g.mark == Mark::none; });
  const size_t others = size() - arrivals_.size() - 1;
  fail(FERRY_ERR_INVALID, title(static_cast<size_t>(first - gradients_.begin())),
       others > 0 ? join(" and ", others, " more have") : " has", " not been marked in step ",
       timer_.steps() + 1, ": ", remedy);
}

void Reducer::begin() {
  const Driving driving(*this);
  if (in_step_) {
    if (arrivals_.size() < size()) refuse_unmarked("finish that step first");
    fail(FERRY_ERR_INVALID, "step ", timer_.steps() + 1,
         " is open: call ferry_reducer_finish first");
  }
  for (Gradient& gradient : gradients_) gradient.mark = Mark::none;
  for (Bucket& bucket : buckets_) bucket.begin_step();
  arrivals_.clear();
  started_ = 0;
  in_step_ = true;
  timer_.begun();
}

void Reducer::mark(size_t index, Mark mark) {
  const Driving driving(*this);
  if (!in_step_) {
    fail(FERRY_ERR_INVALID, title(index),
         " is marked outside a step: call ferry_reducer_begin first");
  }
  if (gradients_[index].mark != Mark::none) {
    fail(FERRY_ERR_INVALID, title(index), " is marked twice in step ", timer_.steps() + 1);
  }
  if (mark == Mark::unused && !allows_unused()) {
    fail(FERRY_ERR_INVALID, title(index),
         " is marked unused, which options->unused does not allow");
  }
  or_else_abort([&] {
    record(index, mark);
    start_full_buckets(false);
  });
}

void Reducer::finish() {
  const Driving driving(*this);
  if (!in_step_) fail(FERRY_ERR_INVALID, "no step is open: call ferry_reducer_begin first");
  if (arrivals_.size() < size() && !allows_unused()) {
    refuse_unmarked("mark every gradient, or allow unused ones with options->unused");
  }
  or_else_abort([&] {
    for (size_t index = 0; index < size(); ++index) {
      if (gradients_[index].mark == Mark::none) record(index, Mark::unused);
    }
    start_full_buckets(true);
    share_usage();
    if (stream_device_) join_side_stream();
    for (size_t index = 0; index < buckets_.size(); ++index) {
      if (!stream_device_) end_bucket(index);
      report_bucket(index);
    }
    timer_.finished();
    if (!rebuilt_ && !allows_unused() && !stream_device_) rebuild();
  });
  in_step_ = false;
}

void Reducer::record(size_t index, Mark mark) {
  Gradient& gradient = gradients_[index];
  gradient.mark = mark;
  arrivals_.push_back(index);
  if (arrivals_.size() == size()) timer_.all_marked();
  Bucket& bucket = buckets_[gradient.bucket];
  bucket.count_mark();
  if (!bucket.full() || stream_device_) return;
  if (const Ranks all = ranks(); all.sees_cuda()) bucket.follow_stream(all.communicator().stream);
}

// A bucket whose copies must wait for the stream is left for a later call, so that the host can go
// on queueing the backward pass.
void Reducer::start_full_buckets(bool may_wait) {
  for (; started_ < buckets_.size() && buckets_[started_].full(); ++started_) {
    Bucket& bucket = buckets_[started_];
    if (bucket.needs_filling() && !stream_device_) {
      if (!may_wait && !bucket.gates().are_open()) return;
      ranks().stream_wait().await(bucket.gates());
      const Unlocked unlocked(home_.lock);
      bucket.fill();
    }
    if (started_ == 0) timer_.first_bucket_started();
    stream_device_ ? queue_bucket(started_) : start_bucket(started_);
  }
}

template <typename Invoke>
void Reducer::call_back(const char* name, size_t index, Invoke invoke) {
  int returned = 0;
  home_.communicators.hand_over_to_thread();
  {
    const Unlocked unlocked(home_.lock);
    returned = invoke();
  }
  if (returned == FERRY_OK) return;
  const bool known = returned > 0 && returned <= FERRY_ERR_SYSTEM;
  const auto status = known ? static_cast<ferry_status>(returned) : FERRY_ERR_SYSTEM;
  fail(status, name, " returned ", known ? status_name(status) : join(returned), " for bucket ",
       index);
}

void Reducer::start_bucket(size_t index) {
  BucketCall& call = calls_[index];
  call.shown = describe(index);
  if (options_.hook == FERRY_HOOK_USER) {
    return call_back("start_hook", index, [&] {
      return options_.start_hook(options_.context, &call.shown, &call.request);
    });
  }
  const Ranks all = ranks();
  Batch batch(all, index);
  // By now the stream may hold the rest of the backward pass, which this bucket need not wait for.
  if (buckets_[index].gates().are_open()) batch.skip_stream();
  const Reduction average{.op = FERRY_AVG, .divisor = static_cast<int>(all.size())};
  for (const Tensor& stretch : buckets_[index].stretches()) {
    batch.post(all_reduce_stage(stretch, average));
  }
  call.request = reinterpret_cast<ferry_request>(batch.close().handle);
}

void Reducer::share(const Stage& stage) {
  const Ranks all = ranks();
  Batch batch(all, mix_text(0, "reducer"));
  batch.skip_stream();
  batch.post(stage);
  all.finish(batch.close());
}

void Reducer::share_usage() {
  for (size_t i = 0; i < size(); ++i) used_[i] = gradients_[i].mark == Mark::ready;
  if (!allows_unused()) return;
  const Tensor usage{reinterpret_cast<std::byte*>(used_.data()), size(), FERRY_BOOL, {}};
  share(all_reduce_stage(usage, {.op = FERRY_BOR}));
}

void Reducer::finish_request(BucketCall& call) {
  const auto handle = reinterpret_cast<uint64_t>(std::exchange(call.request, nullptr));
  if (handle != 0 && !home_.communicators.finish_request(handle))
    fail(FERRY_ERR_INVALID, "start_hook left a request that is not running");
}

// Empty unless the hooks have left it outside the bucket.
Tensor Reducer::result_of_hooks(size_t index) {
  ferry_bucket& shown = calls_[index].shown;
  if (options_.end_hook != nullptr) {
    call_back("end_hook", index, [&] { return options_.end_hook(options_.context, &shown); });
  }
  const ferry_bucket own = describe(index);
  if (shown.count != own.count || shown.dtype != own.dtype) {
    fail(FERRY_ERR_INVALID, "a hook changed the count or type of bucket ", index);
  }
  if (shown.buffer == nullptr && own.count > 0) {
    fail(FERRY_ERR_INVALID, "a hook set the buffer of bucket ", index, " to NULL");
  }
  const Ranks all = ranks();
  const Tensor result = locate_tensor(shown.buffer, own.count, own.dtype, all.sees_cuda());
  const bool moved = shown.buffer != own.buffer;
  // The hooks may have queued work of their own.
  if (moved || buckets_[index].needs_filling()) all.stream_wait().before_touching(result);
  return moved ? result : Tensor{};
}

void Reducer::end_bucket(size_t index) {
  finish_request(calls_[index]);
  const Tensor elsewhere = options_.hook == FERRY_HOOK_USER ? result_of_hooks(index) : Tensor{};
  const Unlocked unlocked(home_.lock);
  buckets_[index].empty(elsewhere, used_);
}

void Reducer::report_bucket(size_t index) {
  if (options_.on_bucket_done == nullptr) return;
  const ferry_bucket shown = buckets_[index].with_results(describe(index));
  call_back("on_bucket_done", index,
            [&] { return options_.on_bucket_done(options_.context, &shown); });
}

void Reducer::close() {
  Communicator* communicator = find_communicator();
  if (communicator != nullptr && in_step_) {
    communicator->end(
        {FERRY_ERR_MISMATCH, join("rank ", communicator->rank(), " destroyed its reducer in step ",
                                  timer_.steps() + 1)});
  }
  for (BucketCall& call : calls_) {
    try {
      finish_request(call);
    } catch (const Error&) {  // the step's result is no longer wanted
    }
  }
  if (communicator != nullptr) home_.communicators.destroy(*communicator);
  if (link_) close_side_stream();
}

}  // namespace ferry::training
