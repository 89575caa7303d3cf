#include "preload/recipes.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <initializer_list>
#include <type_traits>

namespace ferry::preload {
namespace {

template <typename T>
T load(const std::byte*& from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  from += sizeof value;
  return value;
}

template <typename T>
void store(std::byte*& to, T value) {
  std::memcpy(to, &value, sizeof value);
  to += sizeof value;
}

template <typename From, typename To>
void convert_truth(const std::byte* from, std::byte* to, size_t count) {
  for (size_t i = 0; i < count; ++i) store<To>(to, load<From>(from) != 0);
}

template <typename Integer>
constexpr Conversion truth{convert_truth<Integer, uint8_t>, convert_truth<uint8_t, Integer>};

// Maps a float to a double with the same ordering, though not the same value. A true conversion
// would flush subnormals or trap, if the program has asked for that.
template <typename T>
double as_double(T value) {
  if constexpr (std::is_same_v<T, float>) {
    const uint64_t bits = std::bit_cast<uint32_t>(value);
    const uint64_t magnitude = bits & INT32_MAX;
    const uint64_t not_finite = magnitude >= 0x7f800000 ? uint64_t{0x7ff} << 52 : 0;
    return std::bit_cast<double>(bits >> 31 << 63 | not_finite | magnitude << 29);
  } else {
    return value;
  }
}

template <typename T>
T from_double(double value) {
  if constexpr (std::is_same_v<T, float>) {
    const auto bits = std::bit_cast<uint64_t>(value);
    return std::bit_cast<float>(static_cast<uint32_t>(bits >> 63 << 31 | (bits >> 29 & INT32_MAX)));
  } else {
    return static_cast<T>(value);
  }
}

// Maps a double's bits to an integer with the same ordering. It is its own inverse.
int64_t flip_negative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

// Fortran's pairs of reals hold the index as a real too.
template <typename Index>
int64_t widen_index(Index index) {
  if constexpr (std::is_integral_v<Index>) {
    return index;
  } else {
    return flip_negative(std::bit_cast<int64_t>(as_double(index)));
  }
}

template <typename Index>
Index narrow_index(int64_t index) {
  if constexpr (std::is_integral_v<Index>) {
    return static_cast<Index>(index);
  } else {
    return from_double<Index>(std::bit_cast<double>(flip_negative(index)));
  }
}

template <typename Value, typename Index>
void widen_pairs(const std::byte* from, std::byte* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    store(to, as_double(load<Value>(from)));
    store(to, widen_index(load<Index>(from)));
  }
}

template <typename Value, typename Index>
void narrow_pairs(const std::byte* from, std::byte* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    store(to, from_double<Value>(load<double>(from)));
    store(to, narrow_index<Index>(load<int64_t>(from)));
  }
}

// Null unless the pair is as large as the two types.
template <typename Value, typename Index>
const Conversion* pairs(size_t size) {
  static constexpr Conversion both{widen_pairs<Value, Index>, narrow_pairs<Value, Index>};
  return size == sizeof(Value) + sizeof(Index) ? &both : nullptr;
}

// A double cannot hold the values of MPI_LONG_INT and MPI_LONG_DOUBLE_INT.
const Conversion* pair_conversion(MPI_Datatype type, size_t size) {
  if (type == MPI_DOUBLE_INT) return pairs<double, int>(size);
  if (type == MPI_FLOAT_INT) return pairs<float, int>(size);
  if (type == MPI_SHORT_INT) return pairs<short, int>(size);
  if (type == MPI_2INT || type == MPI_2INTEGER) return pairs<int, int>(size);
  if (type == MPI_2REAL) return pairs<float, float>(size);
  if (type == MPI_2DOUBLE_PRECISION) return pairs<double, double>(size);
  return nullptr;
}

enum class Family {
  other,
  signed_integer,
  unsigned_integer,
  real,
  complex,
  boolean,
  logical,
  byte
};

// Fortran's types of a given size are optional, and a macro where they exist.
Family sized_family_of([[maybe_unused]] MPI_Datatype type) {
#if defined(MPI_INTEGER1) && defined(MPI_INTEGER2) && defined(MPI_INTEGER4) && defined(MPI_INTEGER8)
  if (type == MPI_INTEGER1 || type == MPI_INTEGER2 || type == MPI_INTEGER4 || type == MPI_INTEGER8)
    return Family::signed_integer;
#endif
#if defined(MPI_REAL4) && defined(MPI_REAL8)
  if (type == MPI_REAL4 || type == MPI_REAL8) return Family::real;
#endif
#if defined(MPI_COMPLEX8) && defined(MPI_COMPLEX16)
  if (type == MPI_COMPLEX8 || type == MPI_COMPLEX16) return Family::complex;
#endif
  return Family::other;
}

Family family_of(MPI_Datatype type, int combiner) {
  const auto among = [&](std::initializer_list<MPI_Datatype> types) {
    return std::find(types.begin(), types.end(), type) != types.end();
  };
  if (combiner == MPI_COMBINER_F90_INTEGER ||
      among({MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT8_T, MPI_INT16_T,
             MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER})) {
    return Family::signed_integer;
  }
  if (among({MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED, MPI_UNSIGNED_LONG,
             MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T})) {
    return Family::unsigned_integer;
  }
  if (combiner == MPI_COMBINER_F90_REAL ||
      among({MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION})) {
    return Family::real;
  }
  if (combiner == MPI_COMBINER_F90_COMPLEX ||
      among({MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
             MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX})) {
    return Family::complex;
  }
  if (among({MPI_C_BOOL, MPI_CXX_BOOL})) return Family::boolean;
  if (type == MPI_LOGICAL) return Family::logical;
  return type == MPI_BYTE ? Family::byte : sized_family_of(type);
}

// Returns the listed type that has that size, or 0.
ferry_dtype sized(size_t size, std::initializer_list<ferry_dtype> candidates) {
  for (const ferry_dtype dtype : candidates) {
    if (ferry_dtype_size(dtype) == size) return dtype;
  }
  return 0;
}

ferry_dtype signed_dtype(size_t size) {
  return sized(size, {FERRY_INT8, FERRY_INT16, FERRY_INT32, FERRY_INT64});
}

class RecipeBuilder {
 public:
  const Recipes& recipes() const { return recipes_; }

  void add_arithmetic(ferry_dtype dtype) {
    add(MPI_SUM, {dtype, FERRY_SUM});
    add(MPI_PROD, {dtype, FERRY_PROD});
  }
  void add_ordered_arithmetic(ferry_dtype dtype) {
    add_arithmetic(dtype);
    add(MPI_MIN, {dtype, FERRY_MIN});
    add(MPI_MAX, {dtype, FERRY_MAX});
  }
  void add_bitwise(ferry_dtype dtype) {
    add(MPI_BAND, {dtype, FERRY_BAND});
    add(MPI_BOR, {dtype, FERRY_BOR});
    add(MPI_BXOR, {dtype, FERRY_BXOR});
  }
  void add_logical(ferry_dtype dtype, const Conversion* conversion = nullptr) {
    add(MPI_LAND, {dtype, FERRY_BAND, conversion});
    add(MPI_LOR, {dtype, FERRY_BOR, conversion});
    add(MPI_LXOR, {dtype, FERRY_BXOR, conversion});
  }
  void add_integer(ferry_dtype dtype) {
    if (dtype == 0) return;
    add_ordered_arithmetic(dtype);
    add_bitwise(dtype);
    constexpr std::array by_width = {&truth<uint8_t>, &truth<uint16_t>, &truth<uint32_t>,
                                     &truth<uint64_t>};
    add_logical(FERRY_BOOL,
                by_width[static_cast<size_t>(std::countr_zero(ferry_dtype_size(dtype)))]);
  }
  void add_location(const Conversion* conversion) {
    if (conversion == nullptr) return;
    add(MPI_MINLOC, {FERRY_FLOAT64_INT64, FERRY_MINLOC, conversion});
    add(MPI_MAXLOC, {FERRY_FLOAT64_INT64, FERRY_MAXLOC, conversion});
  }

 private:
  void add(MPI_Op op, Recipe recipe) { recipes_[index_of(op)] = recipe; }

  Recipes recipes_{};
};

}  // namespace

Recipes recipes_for(MPI_Datatype type, int combiner, size_t size) {
  RecipeBuilder book;
  switch (family_of(type, combiner)) {
    case Family::signed_integer: book.add_integer(signed_dtype(size)); break;
    case Family::unsigned_integer:
      book.add_integer(sized(size, {FERRY_UINT8, FERRY_UINT16, FERRY_UINT32, FERRY_UINT64}));
      break;
    case Family::real:
      book.add_ordered_arithmetic(sized(size, {FERRY_FLOAT32, FERRY_FLOAT64}));
      break;
    case Family::complex:
      book.add_arithmetic(sized(size, {FERRY_COMPLEX64, FERRY_COMPLEX128}));
      break;
    case Family::boolean: book.add_logical(sized(size, {FERRY_BOOL})); break;
    // .true. is 1 for some compilers and -1 for others; operations on its bits keep either.
    case Family::logical: book.add_logical(signed_dtype(size)); break;
    case Family::byte: book.add_bitwise(FERRY_BYTE); break;
    case Family::other: book.add_location(pair_conversion(type, size)); break;
  }
  return book.recipes();
}

}  // namespace ferry::preload
