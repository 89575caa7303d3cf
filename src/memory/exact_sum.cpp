// Adding a term to the digits takes several shifts and stores. So in a long run, the significands
// of each exponent are first added up in a bin of their own.
#include "memory/exact_sum.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "base/bytes.hpp"
#include "base/per_thread.hpp"

namespace ferry {
namespace {

// Fewer terms do not repay a look into every bin.
constexpr size_t terms_worth_bins = 1024;
// Neighbouring terms go to separate bins, so that an addition need not wait for the one before.
constexpr size_t bin_copies = 2;
// So many products fit a bin, and so many carries a digit.
constexpr size_t terms_between_flushes = size_t{1} << 20;

// A place says where a significand belongs: its lowest bit, counted from the smallest number of its
// type, and two flags. The sum of two places is that of their product.
constexpr uint32_t negative_place = 1 << 12;
constexpr uint32_t places = 2 * negative_place;
constexpr uint32_t not_finite_place = 1 << 16;

template <typename Real>
class Unpacked {
  using Bits = std::conditional_t<sizeof(Real) == 8, uint64_t, uint32_t>;
  using Limits = std::numeric_limits<Real>;
  static constexpr int fraction_bits = Limits::digits - 1;

 public:
  static constexpr uint32_t exponents = 2 * Limits::max_exponent;
  // From the smallest double up to the smallest of these.
  static constexpr size_t bits_above_doubles = 1074 + Limits::min_exponent - Limits::digits;

  Unpacked(const std::byte* values, size_t index)
      : bits_(read_as<Bits>({values + index * sizeof(Real), sizeof(Real)})) {}

  // The sign and the exponent.
  size_t head() const { return bits_ >> fraction_bits; }
  uint64_t significand() const { return bits_ ^ tables.to_significand[head()]; }
  uint32_t place() const { return place_of(head()); }
  static uint32_t place_of(size_t head) { return tables.place[head]; }

  bool is_finite() const { return place() < not_finite_place; }
  bool makes_products_nan() const {
    return significand() == 0 || (!is_finite() && !std::has_single_bit(significand()));
  }

 private:
  // By head. Looking these up takes far fewer instructions than working them out.
  struct Tables {
    std::array<Bits, 2 * exponents> to_significand{};
    std::array<uint32_t, 2 * exponents> place{};
  };
  static constexpr Tables tables = [] {
    Tables made;
    for (uint32_t head = 0; head < 2 * exponents; ++head) {
      const uint32_t exponent = head % exponents;
      const uint32_t is_normal = exponent != 0 ? 1 : 0;
      made.to_significand[head] = Bits{head ^ is_normal} << fraction_bits;
      made.place[head] = (exponent - is_normal) + head / exponents * negative_place +
                         (exponent == exponents - 1 ? not_finite_place : 0);
    }
    return made;
  }();

  Bits bits_;
};

// All zero between uses.
template <typename Bin, size_t Count>
auto& bins_of_this_thread() {
  thread_local PerThread<std::array<std::array<Bin, bin_copies>, Count>> bins;
  return *bins;
}

template <typename Add>
[[gnu::always_inline]] inline void deal_out(size_t count, Add add) {
  size_t index = 0;
  for (; index + bin_copies <= count; index += bin_copies) {
#pragma GCC unroll 4
    for (size_t copy = 0; copy < bin_copies; ++copy) add(index + copy, copy);
  }
  for (; index < count; ++index) add(index, 0);
}

template <typename Bins, typename Take>
void empty_bins(Bins& bins, Take take) {
  for (uint32_t index = 0; index < bins.size(); ++index) {
    for (auto& bin : bins[index]) {
      if (bin != 0) take(index, std::exchange(bin, 0));
    }
  }
}

}  // namespace

void ExactSum::add(Wide magnitude, uint32_t place, size_t bits_below_place) {
  const size_t lowest_bit = bits_below_place + place % negative_place;
  const size_t shift = lowest_bit % digit_bits;
  int64_t* digit = &digits_[lowest_bit / digit_bits];
  const int64_t sign = (place & negative_place) != 0 ? -1 : 1;
  *digit += sign * static_cast<uint32_t>(magnitude << shift);
  for (magnitude >>= digit_bits - shift; magnitude != 0; magnitude >>= digit_bits)
    *++digit += sign * static_cast<uint32_t>(magnitude);
}

void ExactSum::carry(Digits& digits) {
  int64_t carried = 0;
  for (size_t i = 0; i + 1 < digits.size(); ++i) {
    carried += digits[i];
    digits[i] = static_cast<uint32_t>(carried);
    carried >>= digit_bits;
  }
  digits.back() += carried;
}

// Without `y`, of the terms themselves.
template <typename Real>
[[gnu::cold]] void ExactSum::note_not_finite(const std::byte* x, const std::byte* y, size_t count) {
  static constexpr Real unit = 1;
  for (size_t i = 0; i < count; ++i) {
    const Unpacked<Real> one(x, i);
    const Unpacked<Real> other(y != nullptr ? y : bytes_of(unit).data(), y != nullptr ? i : 0);
    if (one.is_finite() && other.is_finite()) continue;
    const bool negative = ((one.place() ^ other.place()) & negative_place) != 0;
    int64_t& infinities = negative ? negative_infinities_ : positive_infinities_;
    (one.makes_products_nan() || other.makes_products_nan() ? nans_ : infinities) = 1;
  }
}

template <typename Real>
void ExactSum::add_terms(const std::byte* terms, size_t count) {
  using Term = Unpacked<Real>;
  uint32_t seen = 0;
  const auto add_at = [&](size_t head, Wide magnitude) {
    seen |= Term::place_of(head);
    add(magnitude, Term::place_of(head), bits_below_doubles + Term::bits_above_doubles);
  };
  if (count < terms_worth_bins) {
    for (size_t i = 0; i < count; ++i) add_at(Term(terms, i).head(), Term(terms, i).significand());
  } else {
    auto& bins = bins_of_this_thread<uint64_t, 2 * Term::exponents>();
    deal_out(count, [&](size_t i, size_t copy) {
      const Term term(terms, i);
      uint64_t& bin = bins[term.head()][copy];
      if (__builtin_add_overflow(bin, term.significand(), &bin)) [[unlikely]]
        add_at(term.head(), Wide{1} << 64);
    });
    empty_bins(bins, add_at);
  }
  if (seen >= not_finite_place) note_not_finite<Real>(terms, nullptr, count);
}

template <typename Real>
void ExactSum::add_products(const std::byte* x, const std::byte* y, size_t count) {
  using Factor = Unpacked<Real>;
  uint32_t seen = 0;
  const auto multiply = [&](size_t i, auto take) __attribute__((always_inline)) {
    const Factor one(x, i);
    const Factor other(y, i);
    const uint32_t place = one.place() + other.place();
    seen |= place;
    take(place % places, Wide{one.significand()} * other.significand());
  };
  const auto add_at = [&](uint32_t place, Wide magnitude) {
    add(magnitude, place, 2 * Factor::bits_above_doubles);
  };
  if (count < 2 * terms_worth_bins) {
    for (size_t i = 0; i < count; ++i) multiply(i, add_at);
  } else {
    auto& bins = bins_of_this_thread<Wide, places>();
    deal_out(
        count, [&](size_t i, size_t copy) __attribute__((always_inline)) {
          multiply(i, [&](uint32_t place, Wide magnitude) { bins[place][copy] += magnitude; });
        });
    empty_bins(bins, add_at);
  }
  if (seen >= not_finite_place) note_not_finite<Real>(x, y, count);
}

void ExactSum::add_terms(const std::byte* terms, size_t count, ferry_dtype dtype) {
  for (size_t first = 0; first < count; first += terms_between_flushes) {
    const std::byte* part = terms + first * element_bytes(dtype);
    const size_t length = std::min(count - first, terms_between_flushes);
    dtype == FERRY_FLOAT32 ? add_terms<float>(part, length) : add_terms<double>(part, length);
    carry(digits_);
  }
}

void ExactSum::add_products(const std::byte* x, const std::byte* y, size_t count,
                            ferry_dtype dtype) {
  for (size_t first = 0; first < count; first += terms_between_flushes) {
    const size_t offset = first * element_bytes(dtype);
    const size_t length = std::min(count - first, terms_between_flushes);
    dtype == FERRY_FLOAT32 ? add_products<float>(x + offset, y + offset, length)
                           : add_products<double>(x + offset, y + offset, length);
    carry(digits_);
  }
}

double ExactSum::rounded() const {
  using Limits = std::numeric_limits<double>;
  if (nans_ > 0 || (positive_infinities_ > 0 && negative_infinities_ > 0))
    return Limits::quiet_NaN();
  if (positive_infinities_ > 0) return Limits::infinity();
  if (negative_infinities_ > 0) return -Limits::infinity();

  Digits digits = digits_;
  carry(digits);
  const bool negative = digits.back() < 0;
  if (negative) {
    for (int64_t& digit : digits) digit = -digit;
    carry(digits);
  }
  const auto digit_at = [&](size_t index) { return static_cast<uint64_t>(digits[index]); };
  size_t top = digits.size() - 1;
  while (top > 0 && digits[top] == 0) --top;
  const size_t length = top * digit_bits + static_cast<size_t>(std::bit_width(digit_at(top)));
  const size_t lowest_kept =
      std::max<size_t>(length, bits_below_doubles + Limits::digits) - Limits::digits;

  // The significand, and below it the bit that is worth half of its last.
  const size_t first = (lowest_kept - 1) / digit_bits;
  const size_t shift = (lowest_kept - 1) % digit_bits;
  Wide window = 0;
  for (size_t index = top + 1; index-- > first;) window = window << digit_bits | digit_at(index);
  const bool above_half =
      window % (Wide{1} << shift) != 0 ||
      std::any_of(&digits[0], &digits[first], [](int64_t digit) { return digit != 0; });
  const auto doubled = static_cast<uint64_t>(window >> shift);
  const uint64_t significand =
      doubled / 2 + uint64_t{doubled % 2 == 1 && (above_half || doubled % 4 == 3)};

  // The significand's leading bit, and a carry out of it, raise the exponent.
  const uint64_t exponent =
      std::min<size_t>(lowest_kept - bits_below_doubles, Unpacked<double>::exponents);
  const uint64_t magnitude = std::min((exponent << (Limits::digits - 1)) + significand,
                                      std::bit_cast<uint64_t>(Limits::infinity()));
  return std::bit_cast<double>(magnitude | uint64_t{negative} << 63);
}

}  // namespace ferry
