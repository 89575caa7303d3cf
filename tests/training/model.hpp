// Gradients in the test's memory, with a reducer for them.
#pragma once

#include <ferry/reducer.h>

#include "tensors.hpp"

namespace ranks {

inline ferry_reducer_options reducer_options(size_t first_bucket_bytes = 0,
                                             size_t bucket_bytes = 0) {
  ferry_reducer_options options = FERRY_REDUCER_OPTIONS_INIT;
  options.first_bucket_bytes = first_bucket_bytes;
  options.bucket_bytes = bucket_bytes;
  return options;
}

// A user's hook that does what the built-in one does.
ferry_status average_bucket(void* context, ferry_bucket* bucket, ferry_request* request);

class Model {
 public:
  // Float32 gradients called "g0" and so on: apart, or as views if the options say so.
  Model(ferry_comm comm, const Sizes& counts, const ferry_reducer_options& options);
  ~Model() { expect_ok(ferry_reducer_destroy(reducer)); }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  ferry_status create();

  void write(size_t i, const Floats& values) const;
  Floats read(size_t i) const;

  // Differ by rank, position and step. They and their average are exact even in bfloat16.
  Floats local_gradient(size_t i, int rank) const;
  Floats average(size_t i) const;

  // Writes and marks the gradients in that order, finishes, and checks the averages.
  void step(const Sizes& order, Where where = {});
  Sizes backwards() const;

  std::vector<Sizes> buckets() const;
  ferry_reducer_statistics statistics() const;

  std::vector<ferry_tensor> gradients;
  ferry_reducer reducer = nullptr;

 private:
  ferry_comm comm_;
  ferry_reducer_options options_;
  std::deque<Buffer> buffers_;
  std::deque<std::string> names_;
  size_t steps_ = 0;
};

}  // namespace ranks
