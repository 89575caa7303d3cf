#include "arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "memory/numbers.hpp"

namespace fake_nccl {
namespace {

using ferry::nccl::Op;
using ferry::nccl::Type;
namespace element = ferry::element;

template <typename Visit>
auto with_type(Type type, Visit visit) {
  switch (type) {
    case Type::int8: return visit(int8_t{});
    case Type::uint8: return visit(uint8_t{});
    case Type::int32: return visit(int32_t{});
    case Type::uint32: return visit(uint32_t{});
    case Type::int64: return visit(int64_t{});
    case Type::uint64: return visit(uint64_t{});
    case Type::float16: return visit(element::Float16{});
    case Type::bfloat16: return visit(element::BFloat16{});
    case Type::float32: return visit(float{});
    default: return visit(double{});
  }
}

template <typename T>
T combine(Op op, T left, T right) {
  if constexpr (std::is_integral_v<T>) {
    if (op == Op::min || op == Op::max)
      return op == Op::min ? std::min(left, right) : std::max(left, right);
    return static_cast<T>(op == Op::prod ? uint64_t(left) * uint64_t(right)
                                         : uint64_t(left) + uint64_t(right));
  } else {
    const auto a = element::widen(left);
    const auto b = element::widen(right);
    if (op == Op::min || op == Op::max)
      return element::narrow<T>(op == Op::min ? std::fmin(a, b) : std::fmax(a, b));
    return element::narrow<T>(op == Op::prod ? a * b : a + b);
  }
}

}  // namespace

size_t width_of(Type type) {
  return with_type(type, [](auto value) { return sizeof value; });
}

void reduce(Type type, Op op, std::span<const std::vector<std::byte>> terms, std::byte* result) {
  with_type(type, [&]<typename T>(T) {
    for (size_t at = 0; at < terms[0].size(); at += sizeof(T)) {
      T sum{};
      for (size_t rank = 0; rank < terms.size(); ++rank) {
        T term{};
        std::memcpy(&term, &terms[rank][at], sizeof term);
        if constexpr (!std::is_integral_v<T>) {
          const T share = element::narrow<T>(1 / static_cast<element::Widened<T>>(terms.size()));
          if (op == Op::avg) term = combine(Op::prod, term, share);
        }
        sum = rank == 0 ? term : combine(op, sum, term);
      }
      std::memcpy(result + at, &sum, sizeof sum);
    }
  });
}

}  // namespace fake_nccl
