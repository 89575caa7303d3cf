#include "gpu/mover.hpp"

#include <array>
#include <utility>

#include "base/standard_arithmetic.hpp"
#include "memory/numbers.hpp"

namespace ferry {
namespace {

template <typename Visit>
void with_real_type(ferry_dtype dtype, Visit visit) {
  switch (dtype) {
    case FERRY_FLOAT16: return visit(element::Float16{});
    case FERRY_BFLOAT16: return visit(element::BFloat16{});
    case FERRY_FLOAT8_E4M3: return visit(element::Float8E4M3{});
    case FERRY_FLOAT8_E5M2: return visit(element::Float8E5M2{});
    case FERRY_FLOAT32: return visit(float{});
    default: return visit(double{});
  }
}

template <typename To, typename From>
void cast_elements(std::byte* target, const std::byte* source, size_t count) {
  const StandardArithmetic arithmetic;
  for (size_t i = 0; i < count; ++i) {
    const auto from = read_as<From>({source + i * sizeof(From), sizeof(From)});
    const auto wide = static_cast<element::Widened<To>>(element::widen(from));
    const To to = element::narrow<To>(element::canonical(wide));
    std::memcpy(target + i * sizeof to, &to, sizeof to);
  }
}

}  // namespace

Mover::~Mover() {
  if (gpu_ != nullptr) drain_quietly(*gpu_);
}

void Mover::drain() {
  device_ = Location::host;
  if (gpu_ != nullptr) std::exchange(gpu_, nullptr)->drain();
}

void Mover::switch_to(int device) {
  drain();
  if (device != Location::host) gpu_ = &gpus_[device];
  device_ = device;
}

void Mover::copy_on_gpu(const Tensor& target, const Tensor& source) {
  if (is_foreign(target) || is_foreign(source)) {
    gpu_->copy(target.data, source.data, source.bytes());
  } else {
    gpu_->copy_within(target.data, source.data, source.bytes());
  }
}

void Mover::run_pack_job(const View& view, std::byte* first, const Tensor& packed,
                         Direction direction) {
  const PackJob job{&view, first, packed.data, packed.bytes()};
  if (Gpu* gpu = turn_to(packed, packed)) return gpu->run_pack_jobs({&job, 1}, direction);
  run_pack_jobs({&job, 1}, direction);
}

void Mover::zero(const Tensor& target) {
  if (target.count == 0) return;
  if (Gpu* gpu = turn_to(target, target)) {
    return gpu->fill_identity({target.dtype, FERRY_SUM}, target.data, target.count, {});
  }
  std::memset(target.data, 0, target.bytes());
}

void Mover::convert(const Reduction& reduction, const Term& target, const Term& source) {
  const size_t count = source.tensor.count;
  if (count == 0) return;
  const Target to{target.tensor.data, target.form};
  const Source from{source.tensor.data, source.form};
  if (Gpu* gpu = turn_to(target.tensor, source.tensor)) {
    return gpu->convert(reduction, to, from, count,
                        {.target = is_foreign(target.tensor), .left = is_foreign(source.tensor)});
  }
  ferry::convert(reduction, to, from, count);
}

void Mover::accumulate(const Reduction& reduction, const Tensor& partial, const Tensor& input) {
  if (input.count == 0) return;
  const Target to{partial.data, Form::partial};
  const Source left{partial.data, Form::partial};
  const Source right{input.data, Form::input};
  if (Gpu* gpu = turn_to(partial, input)) {
    return gpu->reduce(reduction, to, left, right, input.count,
                       {is_foreign(partial), is_foreign(partial), is_foreign(input)});
  }
  reduce(reduction, to, left, right, input.count);
}

// Narrow types accumulate in float32, so their reductions already convert in both directions.
void Mover::cast(const Tensor& target, const Tensor& source) {
  if (is_narrow(target.dtype) && source.dtype == FERRY_FLOAT32) {
    convert({target.dtype, FERRY_SUM}, {target, Form::result}, {source, Form::partial});
  } else if (target.dtype == FERRY_FLOAT32 && is_narrow(source.dtype)) {
    convert({source.dtype, FERRY_SUM}, {target, Form::partial}, {source, Form::input});
  } else {
    cast_on_host(target, source);
  }
}

// For the pairs of types that have no kernel.
void Mover::cast_on_host(const Tensor& target, const Tensor& source) {
  constexpr size_t most = 2048;
  std::array<std::byte, most * sizeof(double)> before;
  std::array<std::byte, most * sizeof(double)> after;
  for (size_t first = 0; first < source.count; first += most) {
    const size_t count = std::min(most, source.count - first);
    copy({before.data(), count, source.dtype, {}}, source.part(first, count));
    drain();
    with_real_type(target.dtype, [&]<typename To>(To) {
      with_real_type(source.dtype, [&]<typename From>(From) {
        cast_elements<To, From>(after.data(), before.data(), count);
      });
    });
    copy(target.part(first, count), {after.data(), count, target.dtype, {}});
    drain();
  }
}

}  // namespace ferry
