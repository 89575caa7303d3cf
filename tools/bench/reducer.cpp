// These calls work in place. So each first writes its tensors, in the output, from the input.
#include "reducer.hpp"

#include <ferry/lists.h>
#include <ferry/reducer.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace bench {
namespace {

// In the order of the model's definition.
std::vector<size_t> resnet50_tensors() {
  constexpr std::array<size_t, 4> blocks_in_stage = {3, 4, 6, 3};
  constexpr size_t classes = 1000;
  std::vector<size_t> counts;
  // Its weights, then its batch normalisation's scales and shifts.
  const auto convolution = [&](size_t inputs, size_t outputs, size_t kernel) {
    counts.insert(counts.end(), {outputs * inputs * kernel * kernel, outputs, outputs});
  };
  size_t channels = 64;
  convolution(3, channels, 7);
  for (size_t stage = 0; stage < blocks_in_stage.size(); ++stage) {
    const size_t width = size_t{64} << stage;
    for (size_t block = 0; block < blocks_in_stage[stage]; ++block) {
      convolution(channels, width, 1);
      convolution(width, width, 3);
      convolution(width, 4 * width, 1);
      if (block == 0) convolution(channels, 4 * width, 1);  // the shortcut
      channels = 4 * width;
    }
  }
  counts.insert(counts.end(), {classes * channels, classes});
  return counts;
}

// Eight at a time, which compilers vectorise at -O2; every count in ResNet-50 is a multiple.
void write_gradient(std::byte* to, const std::byte* from, size_t count, float factor) {
  std::array<float, 8> lanes{};
  for (size_t offset = 0; offset < count * sizeof(float); offset += sizeof lanes) {
    std::memcpy(lanes.data(), from + offset, sizeof lanes);
    for (float& lane : lanes) lane *= factor;
    std::memcpy(to + offset, lanes.data(), sizeof lanes);
  }
}

class ManyTensors : public Workload {
 public:
  ManyTensors(const Case& c, const std::vector<size_t>& counts) : case_(c) {
    for (const size_t count : counts) {
      tensors_.push_back({nullptr, count, c.type.ferry, 0, nullptr, nullptr, 0});
      total_ += count;
    }
  }

  Shape shape(int /*root*/) const override { return {total_, {{total_, 0, 0, case_.job.ranks()}}}; }
  Accounting accounting() const override {
    const double ranks = case_.job.ranks();
    const double volume =
        static_cast<double>(total_) / static_cast<double>(std::max<size_t>(case_.count, 1));
    return {.volume = volume, .bus = 2 * (ranks - 1) / ranks};
  }

 protected:
  void place_tensors(const Operands& operands) {
    if (std::exchange(placed_, true)) return;
    require(ferry_params_view(tensors_.data(), tensors_.size(), operands.out(), total_,
                              case_.type.ferry));
  }
  bool writes_before(int call) const { return call == 0 || !case_.options.reuse; }
  void reduce_by_mpi(const ferry_tensor& tensor) const {
    MPI_Allreduce(MPI_IN_PLACE, tensor.data, static_cast<int>(tensor.count), case_.type.mpi,
                  case_.op->mpi, MPI_COMM_WORLD);
  }

  Case case_;
  std::vector<ferry_tensor> tensors_;
  size_t total_ = 0;

 private:
  bool placed_ = false;
};

// MPI only sums, while the reducer also divides by the number of ranks. The reducer's gradients are
// multiplied by that number, so that the results compare.
class ReducerStep final : public ManyTensors {
 public:
  ReducerStep(const Case& c, Gradients gradients) : ManyTensors(c, resnet50_tensors()) {
    options_.size = sizeof options_;
    options_.gradients_as_views = gradients == Gradients::views;
  }
  ~ReducerStep() override { ferry_reducer_destroy(reducer_); }
  ReducerStep(const ReducerStep&) = delete;
  ReducerStep& operator=(const ReducerStep&) = delete;

  void run(Library library, const Operands& operands, int calls, int /*first_root*/) override {
    place_tensors(operands);
    for (int call = 0; call < calls; ++call) {
      if (library == Library::ferry) {
        step_by_ferry(operands, call);
      } else {
        backward(operands, call, 1, [&](size_t index) { reduce_by_mpi(tensors_[index]); });
      }
      operands.consume(case_.bytes_of(total_));
    }
  }

 private:
  template <typename Ready>
  void backward(const Operands& operands, int call, int factor, Ready ready) const {
    for (size_t index = tensors_.size(); index-- > 0;) {
      auto* gradient = static_cast<std::byte*>(tensors_[index].data);
      if (writes_before(call)) {
        write_gradient(gradient, operands.in() + (gradient - operands.out()), tensors_[index].count,
                       static_cast<float>(factor));
      }
      ready(index);
    }
  }

  // The first call, which is never timed, creates the reducer and has it rebuilt.
  void step_by_ferry(const Operands& operands, int call) {
    if (reducer_ == nullptr) {
      require(ferry_reducer_create(case_.job.comm(), tensors_.data(), tensors_.size(), &options_,
                                   &reducer_));
    }
    require(ferry_reducer_begin(reducer_));
    backward(operands, call, case_.job.ranks(),
             [&](size_t index) { require(ferry_reducer_mark_ready(reducer_, index)); });
    require(ferry_reducer_finish(reducer_));
  }

  ferry_reducer_options options_{};
  ferry_reducer reducer_ = nullptr;
};

size_t coalesced_buffers(const Case& c) {
  constexpr size_t usual = 1000, most_bytes = size_t{64} << 20;
  if (c.options.window) return static_cast<size_t>(*c.options.window);
  return std::clamp<size_t>(most_bytes / std::max<size_t>(c.bytes(), 1), 2, usual);
}

class CoalescedCalls final : public ManyTensors {
 public:
  explicit CoalescedCalls(const Case& c)
      : ManyTensors(c, std::vector(coalesced_buffers(c), c.count)) {}

  void run(Library library, const Operands& operands, int calls, int /*first_root*/) override {
    place_tensors(operands);
    for (int call = 0; call < calls; ++call) {
      if (writes_before(call)) std::memcpy(operands.out(), operands.in(), case_.bytes_of(total_));
      if (library == Library::ferry) {
        require(ferry_all_reduce_coalesced(case_.job.comm(), tensors_.data(), tensors_.size(),
                                           case_.op->ferry, nullptr));
      } else {
        for (const ferry_tensor& tensor : tensors_) reduce_by_mpi(tensor);
      }
      operands.consume(case_.bytes_of(total_));
    }
  }
};

}  // namespace

size_t resnet50_count() {
  const std::vector<size_t> counts = resnet50_tensors();
  return std::accumulate(counts.begin(), counts.end(), size_t{0});
}

std::unique_ptr<Workload> make_reducer_step(const Case& c, Gradients gradients) {
  return std::make_unique<ReducerStep>(c, gradients);
}

std::unique_ptr<Workload> make_coalesced(const Case& c) {
  return std::make_unique<CoalescedCalls>(c);
}

}  // namespace bench
