#include "data.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>

#include "../../memory/narrow_format.hpp"

namespace ranks {
namespace {

using ferry::test::NarrowFormat;

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_signed(ferry_dtype dtype) { return dtype >= FERRY_INT8 && dtype <= FERRY_INT64; }
bool is_integer(ferry_dtype dtype) { return dtype >= FERRY_INT8 && dtype <= FERRY_UINT64; }
bool is_real(ferry_dtype dtype) {
  return (dtype >= FERRY_FLOAT16 && dtype <= FERRY_FLOAT64) || dtype >= FERRY_FLOAT8_E4M3;
}
bool is_complex(ferry_dtype dtype) { return dtype == FERRY_COMPLEX64 || dtype == FERRY_COMPLEX128; }

template <typename T>
void store(uint8_t* target, T value) {
  std::memcpy(target, &value, sizeof value);
}

template <typename T>
T load(const uint8_t* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

void store_real(ferry_dtype dtype, uint8_t* target, double value) {
  if (dtype == FERRY_FLOAT64) return store(target, value);
  const auto single = static_cast<float>(value);
  if (dtype == FERRY_FLOAT32) return store(target, single);
  const int bits = NarrowFormat(dtype).encode(single);
  std::memcpy(target, &bits, ferry_dtype_size(dtype));
}

// Each family of types gives: input(random, rank), identity(), combine(a, b), divide(a, n) and
// write(target, a).

struct Integers {
  uint64_t wrap(uint64_t value) const {
    const int spare = 64 - 8 * static_cast<int>(width);
    if (!is_signed(dtype)) return value << spare >> spare;
    return static_cast<uint64_t>(static_cast<int64_t>(value << spare) >> spare);
  }
  bool less(uint64_t a, uint64_t b) const {
    return is_signed(dtype) ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  }
  // Skewed so that many ranks do not always give all zeros or all ones.
  uint64_t input(uint64_t random, int) const {
    if (op == FERRY_PROD) return wrap(random | 1);
    if (op == FERRY_BAND) return wrap(random | mix(random) | mix(~random));
    if (op == FERRY_BOR) return wrap(random & mix(random) & mix(~random));
    return wrap(random);
  }
  uint64_t identity() const {
    const uint64_t lowest = is_signed(dtype) ? wrap(uint64_t{1} << (8 * width - 1)) : 0;
    if (op == FERRY_MIN || op == FERRY_MAX) return op == FERRY_MAX ? lowest : wrap(~lowest);
    return op == FERRY_BAND ? wrap(~uint64_t{0}) : op == FERRY_PROD;
  }
  uint64_t combine(uint64_t a, uint64_t b) const {
    switch (op) {
      case FERRY_PROD: return wrap(a * b);
      case FERRY_MIN: return less(a, b) ? a : b;
      case FERRY_MAX: return less(a, b) ? b : a;
      case FERRY_BAND: return a & b;
      case FERRY_BOR: return a | b;
      case FERRY_BXOR: return a ^ b;
      default: return wrap(a + b);
    }
  }
  uint64_t divide(uint64_t sum, int n) const {
    if (!is_signed(dtype)) return sum / static_cast<uint64_t>(n);
    return static_cast<uint64_t>(static_cast<int64_t>(sum) / n);
  }
  void write(uint8_t* target, uint64_t value) const { std::memcpy(target, &value, width); }

  ferry_dtype dtype;
  ferry_op op;
  size_t width = ferry_dtype_size(dtype);
};

struct Booleans {
  uint8_t input(uint64_t random, int) const {
    const bool value = (random % 5 == 0) != needs_all;
    return static_cast<uint8_t>(value ? 1U << (random >> 61) : 0U);
  }
  uint8_t identity() const { return needs_all; }
  uint8_t combine(uint8_t a, uint8_t b) const {
    if (op == FERRY_BXOR) return (a != 0) != (b != 0);
    return needs_all ? a && b : a || b;
  }
  uint8_t divide(uint8_t value, int) const { return value; }
  void write(uint8_t* target, uint8_t value) const { *target = value; }

  ferry_op op;
  bool needs_all = op == FERRY_PROD || op == FERRY_MIN || op == FERRY_BAND;
};

// Products stay exact in float32 because later ranks give only signs.
constexpr int ranks_with_factors = 10;

// Inputs fill a narrow type's significand, so that rounding a partial result to it would show.
double whole_number(uint64_t random, ferry_dtype dtype) {
  const int limit = dtype == FERRY_FLOAT8_E5M2   ? 7
                    : dtype == FERRY_FLOAT8_E4M3 ? 15
                    : dtype == FERRY_BFLOAT16    ? 255
                                                 : 2047;
  return (random >> 63 ? -1 : 1) * (1 + static_cast<int>(random % static_cast<uint64_t>(limit)));
}

struct Reals {
  double input(uint64_t random, int rank) const {
    if (op != FERRY_PROD) return whole_number(random, dtype);
    constexpr std::array factors = {1.0, -1.0, 0.5, -2.0, 3.0, -1.5, 1.25};
    return factors[random % (rank < ranks_with_factors ? factors.size() : 2)];
  }
  double identity() const {
    return op == FERRY_MIN ? infinity : op == FERRY_MAX ? -infinity : op == FERRY_PROD;
  }
  double combine(double a, double b) const {
    switch (op) {
      case FERRY_PROD: return a * b;
      case FERRY_MIN: return std::min(a, b);
      case FERRY_MAX: return std::max(a, b);
      case scaled_sum: return a + test_scale * b;
      default: return a + b;
    }
  }
  double divide(double sum, int n) const { return sum / n; }
  void write(uint8_t* target, double value) const { store_real(dtype, target, value); }

  ferry_dtype dtype;
  ferry_op op;
};

struct Complexes {
  using Value = std::complex<double>;
  // No product of these Gaussian primes has a zero part, whose sign would depend on the order.
  Value input(uint64_t random, int rank) const {
    if (op != FERRY_PROD) return {whole_number(random, part), whole_number(mix(random), part)};
    constexpr std::array<Value, 4> factors = {{{2, 1}, {-1, 2}, {3, 2}, {-3, -2}}};
    return rank < ranks_with_factors ? factors[random % factors.size()] : -1;
  }
  Value identity() const { return op == FERRY_PROD ? 1 : 0; }
  Value combine(Value a, Value b) const {
    return op == FERRY_PROD ? a * b : a + (op == scaled_sum ? test_scale * b : b);
  }
  Value divide(Value sum, int n) const { return sum / static_cast<double>(n); }
  void write(uint8_t* target, Value value) const {
    store_real(part, target, value.real());
    store_real(part, target + ferry_dtype_size(part), value.imag());
  }

  ferry_dtype part;
  ferry_op op;
};

struct Locations {
  using Value = ferry_float64_int64;
  // Few values, so that ties are common; indices unrelated to the rank.
  Value input(uint64_t random, int) const {
    return {static_cast<double>(random % 3) - 1.5, static_cast<int64_t>(mix(random)) >> 8};
  }
  Value identity() const {
    return {op == FERRY_MINLOC ? infinity : -infinity, std::numeric_limits<int64_t>::max()};
  }
  Value combine(Value a, Value b) const {
    if (a.value == b.value) return a.index < b.index ? a : b;
    return (a.value < b.value) == (op == FERRY_MINLOC) ? a : b;
  }
  Value divide(Value value, int) const { return value; }
  void write(uint8_t* target, Value value) const { store(target, value); }

  ferry_op op;
};

// Elements repeat with a prime period, which makes a long vector as cheap as a copy and still
// shows any misplaced block.
template <typename Element>
void write_elements(const Reduction& reduction, uint8_t* target, size_t count, Element element) {
  const ferry_dtype dtype = reduction.dtype;
  const size_t width = ferry_dtype_size(dtype);
  const size_t period = std::min<size_t>(count, 509);
  const auto write_period = [&](const auto& family) {
    for (size_t i = 0; i < period; ++i) family.write(target + i * width, element(family, i));
  };
  if (dtype == FERRY_BOOL) {
    write_period(Booleans{reduction.op});
  } else if (dtype == FERRY_FLOAT64_INT64) {
    write_period(Locations{reduction.op});
  } else if (is_complex(dtype)) {
    write_period(Complexes{dtype == FERRY_COMPLEX64 ? FERRY_FLOAT32 : FERRY_FLOAT64, reduction.op});
  } else if (is_real(dtype)) {
    write_period(Reals{dtype, reduction.op});
  } else {
    write_period(Integers{dtype, reduction.op});
  }
  for (size_t done = period; done < count; done += period) {
    std::memcpy(target + done * width, target, std::min(period, count - done) * width);
  }
}

}  // namespace

uint64_t mix(uint64_t value) {
  for (int round = 0; round < 2; ++round) {
    value = (value + 1) * 0x9e3779b97f4a7c15;
    value ^= value >> 29;
  }
  return value;
}

void write_pattern(uint8_t* target, size_t bytes, uint64_t stream) {
  const uint64_t step = mix(stream) | 1;
  uint64_t word = mix(step);
  for (; bytes >= sizeof word; bytes -= sizeof word, target += sizeof word, word += step) {
    store(target, word);
  }
  if (bytes > 0) std::memcpy(target, &word, bytes);
}

Bytes pattern(size_t bytes, int rank, int label) {
  Bytes data(bytes);
  write_pattern(data.data(), bytes, mix(bytes, static_cast<uint64_t>(rank), label));
  return data;
}

Bytes encode_reals(ferry_dtype dtype, const std::vector<double>& values) {
  const size_t width = ferry_dtype_size(dtype);
  Bytes data(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) store_real(dtype, &data[i * width], values[i]);
  return data;
}

double decode_real(ferry_dtype dtype, const uint8_t* element) {
  if (dtype == FERRY_FLOAT64) return load<double>(element);
  if (dtype == FERRY_FLOAT32) return load<float>(element);
  return NarrowFormat(dtype).decode(ferry_dtype_size(dtype) == 1 ? *element
                                                                 : load<uint16_t>(element));
}

bool applies(ferry_op op, ferry_dtype dtype) {
  const bool bitwise = op == FERRY_BAND || op == FERRY_BOR || op == FERRY_BXOR;
  const bool locating = op == FERRY_MINLOC || op == FERRY_MAXLOC;
  if (dtype == FERRY_FLOAT64_INT64 || locating) return dtype == FERRY_FLOAT64_INT64 && locating;
  if (dtype == FERRY_BYTE) return bitwise;
  if (dtype == FERRY_BOOL) return op != FERRY_AVG && op != scaled_sum;
  if (is_integer(dtype)) return op != scaled_sum;
  return !bitwise && (is_real(dtype) || (op != FERRY_MIN && op != FERRY_MAX));
}

void Reduction::write_input(uint8_t* target, size_t count, int rank) const {
  write_elements(*this, target, count, [&](const auto& family, size_t i) {
    return family.input(mix(stream, i, rank), rank);
  });
}

void Reduction::write_result(uint8_t* target, size_t count, int contributors) const {
  write_elements(*this, target, count, [&](const auto& family, size_t i) {
    auto value = family.identity();
    for (int rank = 0; rank < contributors; ++rank) {
      value = family.combine(value, family.input(mix(stream, i, rank), rank));
    }
    return op == FERRY_AVG && contributors > 0 ? family.divide(value, contributors) : value;
  });
}

}  // namespace ranks
