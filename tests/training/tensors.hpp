// Lists of tensors that own their memory.
#pragma once

#include <ferry/params.h>

#include <deque>
#include <functional>

#include "../ranks/interface/fixture.hpp"

namespace ranks {

using Sizes = std::vector<size_t>;
using Floats = std::vector<float>;

inline ferry_tensor tensor_of(void* data, size_t count, ferry_dtype dtype = FERRY_FLOAT32,
                              const char* name = nullptr) {
  return {data, count, dtype, 0, nullptr, name, 0};
}

// For tensors that must share a device. With --memory=mixed, it differs between ranks.
inline Memory one_memory() {
  if (default_memory != Memory::mixed) return default_memory;
  return launcher_rank() % 2 == 0 ? Memory::device : Memory::host;
}

inline Bytes input_of(const Reduction& reduction, size_t count, int rank) {
  Bytes bytes(count * ferry_dtype_size(reduction.dtype));
  reduction.write_input(bytes.data(), count, rank);
  return bytes;
}

inline Bytes result_of(const Reduction& reduction, size_t count, int contributors) {
  Bytes bytes(count * ferry_dtype_size(reduction.dtype));
  reduction.write_result(bytes.data(), count, contributors);
  return bytes;
}

inline Bytes slice_of(const Bytes& bytes, size_t first, size_t length) {
  return {bytes.data() + first, bytes.data() + first + length};
}

inline void append(Bytes& whole, const Bytes& part) {
  whole.insert(whole.end(), part.begin(), part.end());
}

class TensorSet {
 public:
  void add(const Bytes& contents, ferry_dtype dtype, Memory memory = default_memory,
           size_t shift = 0) {
    const Buffer& buffer = buffers_.emplace_back(contents, memory, shift);
    tensors_.push_back(tensor_of(buffer.data(), contents.size() / ferry_dtype_size(dtype), dtype));
  }

  ferry_tensor* data() { return tensors_.data(); }
  size_t size() const { return tensors_.size(); }
  ferry_tensor& operator[](size_t i) { return tensors_[i]; }
  const Buffer& buffer(size_t i) const { return buffers_[i]; }
  void expect(size_t i, const Bytes& expected, Where where = {}) const {
    const std::string text = buffers_[i].difference(expected);
    if (!text.empty()) report_failure("tensor " + std::to_string(i) + ": " + text, where);
  }

 private:
  std::deque<Buffer> buffers_;
  std::vector<ferry_tensor> tensors_;
};

class TrainingTest : public RankTest {
 protected:
  // `call` gets a communicator of its own, and must end it with MISMATCH on every rank: at once or,
  // on a rank that had only to send, at the next call.
  template <typename Call>
  void expect_mismatch(Call call, const std::string& text = ".", Where where = {}) const {
    ferry_comm doomed = nullptr;
    expect_ok(ferry_comm_dup(comm, &doomed), where);
    ferry_status status = call(doomed);
    if (status == FERRY_OK) status = ferry_barrier(doomed, nullptr);
    expect_error(status, FERRY_ERR_MISMATCH, text, where);
    barrier(where);
    expect_ok(ferry_comm_destroy(doomed), where);
  }

  // Every other call is non-blocking, with another collective posted behind it and finished first.
  template <typename Call>
  void run(Call call, Where where = {}) {
    if (calls_++ % 2 == 0) return void(expect_ok(call(nullptr), where));
    ferry_request request = nullptr;
    expect_ok(call(&request), where);
    barrier(where);
    expect_ok(ferry_wait(&request), where);
  }

  const size_t own = static_cast<size_t>(rank);

 private:
  size_t calls_ = 0;
};

// Runs `round` until it allocates nothing on any rank. A pool grows whenever messages arrive
// earlier than ever before, but a call that allocates would do so in every round.
void expect_to_stop_allocating(ferry_comm comm, const std::function<void()>& round,
                               Where where = {});

// Collective. Whether this job's allocations are all Ferry's own, and are counted.
bool counts_allocations(ferry_comm comm);

}  // namespace ranks
