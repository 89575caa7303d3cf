#include "pattern.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace bench {
namespace {

// The data repeats after this many elements, so that most of a large buffer is a plain copy. It is
// prime: no chunk or block that a library is likely to misplace is a multiple of it.
constexpr size_t period = 8191;

// At each position this many ranks contribute and the others pass the operator's identity. Every
// partial result then lies in 0 to 127, exact in every type, in any order, at any rank count.
constexpr size_t contributors = 4;
constexpr int largest_value = 127;

int identity(ferry_op op) {
  if (op == FERRY_PROD) return 1;
  return op == FERRY_MIN || op == FERRY_MINLOC || op == FERRY_BAND ? largest_value : 0;
}

int combine(ferry_op op, int a, int b) {
  switch (op) {
    case FERRY_PROD: return a * b;
    case FERRY_MIN:
    case FERRY_MINLOC: return std::min(a, b);
    case FERRY_MAX:
    case FERRY_MAXLOC: return std::max(a, b);
    case FERRY_BAND: return a & b;
    case FERRY_BOR: return a | b;
    case FERRY_BXOR: return a ^ b;
    default: return a + b;
  }
}

// The top bits of a float, rounded to nearest, ties to even.
uint32_t rounded_bits(double value, int dropped) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

// For zero and positive normal numbers.
uint32_t float16_bits(double value) {
  constexpr uint32_t bias_difference = (127 - 15) << 10;
  return value == 0 ? 0 : rounded_bits(value, 13) - bias_difference;
}

template <typename T, typename... Values>
void store(std::byte* to, Values... values) {
  const std::array<T, sizeof...(Values)> converted = {static_cast<T>(values)...};
  std::memcpy(to, converted.data(), sizeof converted);
}

void encode(ferry_dtype dtype, double value, double imaginary, int index, std::byte* to) {
  switch (dtype) {
    case FERRY_BOOL: return store<bool>(to, value != 0);
    case FERRY_INT16:
    case FERRY_UINT16: return store<uint16_t>(to, value);
    case FERRY_INT32:
    case FERRY_UINT32: return store<uint32_t>(to, value);
    case FERRY_INT64:
    case FERRY_UINT64: return store<uint64_t>(to, value);
    case FERRY_FLOAT16: return store<uint16_t>(to, float16_bits(value));
    case FERRY_BFLOAT16: return store<uint16_t>(to, rounded_bits(value, 16));
    case FERRY_FLOAT32: return store<float>(to, value);
    case FERRY_FLOAT64: return store<double>(to, value);
    case FERRY_COMPLEX64: return store<float>(to, value, imaginary);
    case FERRY_COMPLEX128: return store<double>(to, value, imaginary);
    case FERRY_FLOAT64_INT64:
      return store<ferry_float64_int64>(to, ferry_float64_int64{value, index});
    default: return store<uint8_t>(to, value);
  }
}

}  // namespace

void Pattern::generate(const PatternRange& piece, std::byte* to) const {
  const size_t element = case_.bytes_of(1);
  for (size_t i = 0; i < std::min(piece.count, period); ++i) {
    const size_t position = (piece.input_offset + i) % period;
    if (case_.op) {
      write_reduced(piece, position, to + i * element);
    } else {
      write_opaque(piece.first_rank, position, to + i * element);
    }
  }
  for (size_t i = period; i < piece.count; i += period) {
    std::memcpy(to + i * element, to, std::min(period, piece.count - i) * element);
  }
}

uint64_t Pattern::hash(int rank, size_t position) const {
  uint64_t bits = static_cast<uint64_t>(rank) << 32 | static_cast<uint64_t>(seed_) << 16 | position;
  for (int round = 0; round < 3; ++round) {
    bits = (bits + 1) * 0x9e3779b97f4a7c15;
    bits ^= bits >> 29;
  }
  return bits;
}

int Pattern::contribution(int rank, size_t position) const {
  const ferry_op op = case_.op->ferry;
  const size_t turn =
      (static_cast<size_t>(rank) + position) % static_cast<size_t>(case_.job.ranks());
  const uint64_t choices = op == FERRY_PROD ? 3 : largest_value / contributors;
  const int value =
      turn < contributors ? 1 + static_cast<int>(hash(rank, position) % choices) : identity(op);
  return case_.type.ferry == FERRY_BOOL ? value & 1 : value;
}

void Pattern::write_opaque(int rank, size_t position, std::byte* to) const {
  const std::array<uint64_t, 2> bits = {hash(rank, position), hash(rank, position + period)};
  std::memcpy(to, bits.data(), case_.bytes_of(1));
}

void Pattern::write_reduced(const PatternRange& piece, size_t position, std::byte* to) const {
  const ferry_op op = case_.op->ferry;
  int total = contribution(piece.first_rank, position);
  int decided_by = piece.first_rank;
  for (int rank = piece.first_rank + 1; rank < piece.first_rank + piece.ranks; ++rank) {
    const int next = combine(op, total, contribution(rank, position));
    if (next != total) decided_by = rank;
    total = next;
  }
  const double value = op == FERRY_AVG ? total / double(piece.ranks) : total;
  encode(case_.type.ferry, value, op == FERRY_PROD ? 0 : 2 * value, decided_by, to);
}

}  // namespace bench
