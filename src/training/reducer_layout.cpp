// Setting a reducer up, arranging its buckets, and describing them.
#include <array>

#include "training/agreement.hpp"
#include "training/reducer.hpp"

namespace ferry::training {
namespace {

// One bucket for each type on each device.
std::vector<Assigned> by_kind(Tensors tensors) {
  constexpr std::array<size_t, 1> no_limit = {SIZE_MAX};
  return assign_sorted_buckets(tensors, no_limit);
}

std::array<size_t, 2> limits_of(const ferry_reducer_options& options) {
  return {options.first_bucket_bytes, options.bucket_bytes};
}

// Buckets depend on which gradients share a device, though not on which device that is.
void add_placement(Agreement& agreement, Tensors tensors) {
  std::vector<size_t> leaders(tensors.size());
  for (const Assigned& kind : by_kind(tensors)) {
    for (const size_t index : kind.members) leaders[index] = kind.members.front();
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    agreement.add("the placement of gradient " + std::to_string(i),
                  leaders[i] == i ? "it apart from the earlier ones of its type"
                                  : "it on the device of gradient " + std::to_string(leaders[i]));
  }
}

}  // namespace

void check_views(Tensors gradients) {
  for (const Assigned& kind : by_kind(gradients)) {
    if (lie_end_to_end(gradients, kind.members)) continue;
    fail(FERRY_ERR_INVALID, "options->gradients_as_views is set, but the ",
         dtype_name(gradients[kind.members.front()].dtype),
         " gradients do not lie end to end, in order: see ferry_params_view");
  }
}

void Reducer::adopt(std::span<const ferry_tensor> given, Tensors tensors) {
  tensors_.assign(tensors.begin(), tensors.end());
  for (size_t i = 0; i < given.size(); ++i) {
    const ferry_tensor& gradient = given[i];
    gradients_.push_back({tensors[i],
                          gradient.name != nullptr ? gradient.name : "",
                          {gradient.shape, gradient.shape + gradient.dims}});
  }
  arrivals_.reserve(size());
  used_.resize(size());
}

// As in PyTorch, the first step of a reducer that will be rebuilt has as few buckets as can be.
void Reducer::set_up(std::span<const ferry_tensor> given, Tensors tensors) {
  or_else_abort([&] {
    adopt(given, tensors);
    std::vector<Assigned> assignment = allows_unused() || stream_device_
                                           ? assign_sorted_buckets(tensors_, limits_of(options_))
                                           : by_kind(tensors_);
    std::reverse(assignment.begin(), assignment.end());
    lay_out(std::move(assignment));
    if (stream_device_) open_side_stream();

    Agreement agreement;
    agreement.add_tensors("gradient", given);
    agreement.add("options->first_bucket_bytes", join(options_.first_bucket_bytes));
    agreement.add("options->bucket_bytes", join(options_.bucket_bytes));
    agreement.add("options->gradients_as_views", join(options_.gradients_as_views != 0));
    agreement.add("options->unused", join(options_.unused));
    agreement.add("options->hook", join(options_.hook));
    add_placement(agreement, tensors_);
    agreement.require(ranks());
  });
}

void Reducer::lay_out(std::vector<Assigned> assignment) {
  const Bucket::Rules rules{options_.hook, options_.unused, options_.gradients_as_views != 0,
                            ranks().large_bytes()};
  buckets_.clear();  // first, so that there are never two copies
  for (Assigned& assigned : assignment) {
    std::sort(assigned.members.begin(), assigned.members.end());
    for (const size_t index : assigned.members) gradients_[index].bucket = buckets_.size();
    buckets_.emplace_back(gpus_, rules, gradients_, std::move(assigned.members));
  }
  calls_.assign(buckets_.size(), {});
}

std::vector<Assigned> Reducer::assign_by_arrival() const {
  std::vector<Assigned> buckets = assign_buckets(tensors_, arrivals_, limits_of(options_));
  const auto is_a_stretch = [&](Assigned bucket) {
    std::sort(bucket.members.begin(), bucket.members.end());
    return lie_end_to_end(tensors_, bucket.members);
  };
  if (options_.gradients_as_views == 0 ||
      std::all_of(buckets.begin(), buckets.end(), is_a_stretch)) {
    return buckets;
  }

  // Views never move, so the vector is cut into buckets from its end, and they start in the order
  // in which they fill.
  std::vector<size_t> order = positions(size());
  std::reverse(order.begin(), order.end());
  buckets = assign_buckets(tensors_, order, limits_of(options_));
  std::vector<size_t> arrival(size());
  for (size_t turn = 0; turn < size(); ++turn) arrival[arrivals_[turn]] = turn;
  const auto filled_at = [&](const Assigned& bucket) {
    size_t last = 0;
    for (const size_t index : bucket.members) last = std::max(last, arrival[index]);
    return last;
  };
  std::sort(buckets.begin(), buckets.end(),
            [&](const Assigned& a, const Assigned& b) { return filled_at(a) < filled_at(b); });
  return buckets;
}

void Reducer::rebuild() {
  static_assert(sizeof(size_t) == sizeof(uint64_t));
  share(broadcast_stage({reinterpret_cast<std::byte*>(arrivals_.data()), size(), FERRY_UINT64, {}},
                        0));
  lay_out(assign_by_arrival());
  rebuilt_ = true;
}

ferry_bucket Reducer::describe(size_t index) const {
  ferry_bucket bucket = buckets_[index].describe();
  bucket.index = index;
  bucket.comm = home_.comm;
  bucket.is_last = index + 1 == buckets_.size();
  return bucket;
}

ferry_reducer_statistics Reducer::statistics() const {
  ferry_reducer_statistics statistics{};
  statistics.size = sizeof statistics;
  statistics.gradient_count = size();
  statistics.bucket_count = buckets_.size();
  for (const Gradient& gradient : gradients_) {
    statistics.gradient_bytes += gradient.tensor.bytes();
    statistics.extra_bytes += gradient.backup.tensor().bytes();
  }
  for (const Bucket& bucket : buckets_) statistics.extra_bytes += bucket.copy_bytes();
  if (timer_.steps() > 0) {
    statistics.unused_count = static_cast<size_t>(std::count(used_.begin(), used_.end(), 0));
  }
  statistics.hook = options_.hook;
  statistics.rebuilt = rebuilt_;
  timer_.report(statistics);
  return statistics;
}

}  // namespace ferry::training
