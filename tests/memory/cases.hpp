// The reductions to try, and awkward data to try them on.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "base/error.hpp"
#include "base/types.hpp"

namespace ferry::test {

using Bytes = std::vector<std::byte>;

// The divisor does not fit int8, and neither it nor the scale has an exact reciprocal.
inline std::vector<Reduction> all_reductions() {
  std::vector<Reduction> all;
  for (ferry_dtype dtype = FERRY_BYTE; is_dtype(dtype); ++dtype) {
    for (ferry_op op = FERRY_SUM; op <= scaled_sum; ++op) {
      if (applies(op, dtype)) all.push_back({dtype, op, 0.3, 3});
    }
    if (applies(FERRY_AVG, dtype)) all.push_back({dtype, FERRY_AVG, 1, 131});
  }
  return all;
}

struct Forms {
  Form target, left, right;
};

inline std::vector<Forms> all_forms() {
  std::vector<Forms> all;
  for (const Form target : {Form::partial, Form::result}) {
    for (const Form left : {Form::input, Form::partial}) {
      for (const Form right : {Form::input, Form::partial}) all.push_back({target, left, right});
    }
  }
  return all;
}

inline std::string describe(const Reduction& reduction, Forms forms, size_t count) {
  return join(count, " ", dtype_name(reduction.dtype), " ", op_name(reduction.op), ", forms ",
              int(forms.target), int(forms.left), int(forms.right));
}

inline ferry_dtype type_in(Form form, ferry_dtype dtype) {
  return form == Form::partial && is_narrow(dtype) ? ferry_dtype{FERRY_FLOAT32} : dtype;
}

template <typename T>
void append(Bytes& bytes, T value) {
  bytes.resize(bytes.size() + sizeof value);
  memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
}

using Random = std::mt19937_64;

// A special value, an ordinary one, or any bits at all.
template <typename Real, typename Bits>
void append_real(Bytes& bytes, Random& random) {
  using Limits = std::numeric_limits<Real>;
  const Real specials[] = {
      0, 1, Limits::infinity(), Limits::signaling_NaN(), Limits::max(), Limits::denorm_min()};
  const Real special = specials[random() % std::size(specials)];
  switch (random() % 5) {
    case 0: return append(bytes, special);
    case 1: return append(bytes, -special);
    case 2: return append(bytes, static_cast<Bits>(random()));
    default: return append(bytes, std::uniform_real_distribution<Real>(-100, 100)(random));
  }
}

inline Bytes sample(ferry_dtype dtype, size_t count, Random& random) {
  constexpr uint16_t half_specials[] = {0, 0x8000, 0x7c00, 0xfc00, 0x7f80, 0xff80, 0xffff, 1};
  Bytes bytes;
  while (bytes.size() < count * element_bytes(dtype)) {
    const uint64_t bits = random();
    if (dtype == FERRY_FLOAT32 || dtype == FERRY_COMPLEX64) {
      append_real<float, uint32_t>(bytes, random);
    } else if (dtype >= FERRY_FLOAT64 && dtype <= FERRY_FLOAT64_INT64) {
      append_real<double, uint64_t>(bytes, random);
      if (dtype == FERRY_FLOAT64_INT64) append(bytes, static_cast<int64_t>(bits % 3) - 1);
    } else if (dtype == FERRY_FLOAT16 || dtype == FERRY_BFLOAT16) {
      append(bytes, bits % 3 == 0 ? half_specials[random() % 8] : static_cast<uint16_t>(random()));
    } else {
      append(bytes, static_cast<uint8_t>(bits % 3 == 0 ? 0 : random()));
    }
  }
  return bytes;
}

}  // namespace ferry::test
