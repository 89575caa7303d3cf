#include "model.hpp"

#include <numeric>

#include "../ranks/support/driver.hpp"

namespace ranks {
namespace {

// The values repeat after this many, so that most of a large gradient is a plain copy.
constexpr size_t gradient_period = 251;

template <typename Value>
Floats periodic(size_t count, Value value) {
  Floats values(count);
  for (size_t i = 0; i < std::min(count, gradient_period); ++i) values[i] = value(i);
  for (size_t i = gradient_period; i < count; i += gradient_period) {
    std::copy_n(values.data(), std::min(gradient_period, count - i), &values[i]);
  }
  return values;
}

}  // namespace

ferry_status average_bucket(void*, ferry_bucket* bucket, ferry_request* request) {
  return ferry_all_reduce(bucket->comm, bucket->buffer, bucket->buffer, bucket->count,
                          bucket->dtype, FERRY_AVG, request);
}

Model::Model(ferry_comm comm, const Sizes& counts, const ferry_reducer_options& options)
    : comm_(comm), options_(options) {
  const auto allocate = [&](size_t count) {
    return buffers_.emplace_back(Bytes(4 * count), one_memory()).data();
  };
  const bool views = options.gradients_as_views != 0;
  for (const size_t count : counts) {
    const std::string& name = names_.emplace_back("g" + std::to_string(gradients.size()));
    gradients.push_back(
        tensor_of(views ? nullptr : allocate(count), count, FERRY_FLOAT32, name.c_str()));
  }
  if (!views) return;
  const size_t total = std::accumulate(counts.begin(), counts.end(), size_t{0});
  expect_ok(
      ferry_params_view(gradients.data(), gradients.size(), allocate(total), total, FERRY_FLOAT32));
}

ferry_status Model::create() {
  return ferry_reducer_create(comm_, gradients.data(), gradients.size(), &options_, &reducer);
}

void Model::write(size_t i, const Floats& values) const {
  if (values.empty()) return;
  if (one_memory() != Memory::host)
    return driver::upload(gradients[i].data, values.data(), 4 * values.size());
  std::memcpy(gradients[i].data, values.data(), 4 * values.size());
}

Floats Model::read(size_t i) const {
  Floats values(gradients[i].count);
  if (values.empty()) return values;
  if (one_memory() != Memory::host) {
    driver::download(values.data(), gradients[i].data, 4 * values.size());
  } else {
    std::memcpy(values.data(), gradients[i].data, 4 * values.size());
  }
  return values;
}

Floats Model::local_gradient(size_t i, int rank) const {
  const int size = ferry_size(comm_);
  return periodic(gradients[i].count, [&](size_t at) {
    return static_cast<float>(size * (static_cast<int>(mix(steps_, i, rank, at) % 32) - 16));
  });
}

Floats Model::average(size_t i) const {
  std::vector<Floats> locals(static_cast<size_t>(ferry_size(comm_)));
  int rank = 0;
  for (Floats& local : locals) local = local_gradient(i, rank++);
  return periodic(gradients[i].count, [&](size_t at) {
    float sum = 0;
    for (const Floats& local : locals) sum += local[at];
    return sum / static_cast<float>(locals.size());
  });
}

void Model::step(const Sizes& order, Where where) {
  expect_ok(ferry_reducer_begin(reducer), where);
  for (const size_t i : order) {
    write(i, local_gradient(i, ferry_rank(comm_)));
    expect_ok(ferry_reducer_mark_ready(reducer, i), where);
  }
  expect_ok(ferry_reducer_finish(reducer), where);
  for (const size_t i : order) {
    if (bytes_of(read(i)) != bytes_of(average(i)))
      report_failure("gradient " + std::to_string(i) + " is wrong", where);
  }
  ++steps_;
}

Sizes Model::backwards() const {
  Sizes order(gradients.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

std::vector<Sizes> Model::buckets() const {
  std::vector<Sizes> all;
  for (size_t index = 0; index < statistics().bucket_count; ++index) {
    ferry_bucket bucket{};
    bucket.size = sizeof bucket;
    expect_ok(ferry_reducer_get_bucket(reducer, index, &bucket));
    all.emplace_back(bucket.members, bucket.members + bucket.n);
  }
  return all;
}

ferry_reducer_statistics Model::statistics() const {
  ferry_reducer_statistics statistics{};
  statistics.size = sizeof statistics;
  expect_ok(ferry_reducer_get_statistics(reducer, &statistics));
  return statistics;
}

}  // namespace ranks
