#include "descriptors.hpp"

#include <cstring>
#include <span>
#include <string_view>

#include "entry.hpp"

namespace ferry::fortran {
namespace {

struct KnownType {
  CFI_type_t code;
  ferry_dtype dtype;
};

static_assert(sizeof(short) == 2 && sizeof(int) == 4 && sizeof(long) == 8);

// Compilers differ in which name of an integer kind they use.
constexpr KnownType known_types[] = {
    {CFI_type_double, FERRY_FLOAT64},
    {CFI_type_float, FERRY_FLOAT32},
    {CFI_type_int32_t, FERRY_INT32},
    {CFI_type_int64_t, FERRY_INT64},
    {CFI_type_double_Complex, FERRY_COMPLEX128},
    {CFI_type_float_Complex, FERRY_COMPLEX64},
    {CFI_type_int16_t, FERRY_INT16},
    {CFI_type_int8_t, FERRY_INT8},
    {CFI_type_int, FERRY_INT32},
    {CFI_type_long, FERRY_INT64},
    {CFI_type_long_long, FERRY_INT64},
    {CFI_type_short, FERRY_INT16},
    {CFI_type_signed_char, FERRY_INT8},
// The standard has no codes for wide logicals. Fortran has no other use for the unsigned types.
#if defined(CFI_type_Logical)  // gfortran
    {CFI_type_Logical + (1 << CFI_type_kind_shift), FERRY_BOOL},
    {CFI_type_Logical + (2 << CFI_type_kind_shift), FERRY_UINT16},
    {CFI_type_Logical + (4 << CFI_type_kind_shift), FERRY_UINT32},
    {CFI_type_Logical + (8 << CFI_type_kind_shift), FERRY_UINT64},
#elif defined(CFI_ISO_FORTRAN_BINDING_H_)  // LLVM Flang
    {CFI_type_Bool, FERRY_BOOL},
    {CFI_type_int_least16_t, FERRY_UINT16},
    {CFI_type_int_least32_t, FERRY_UINT32},
    {CFI_type_int_least64_t, FERRY_UINT64},
#else
    {CFI_type_Bool, FERRY_BOOL},
#endif
};

std::span<const CFI_dim_t> dimensions_of(Descriptor array) {
  return {&array->dim[0], static_cast<size_t>(array->rank)};
}

// The number of elements if there are some and they lie end to end, else 0.
size_t contiguous_elements(Descriptor array) {
  const auto width = static_cast<CFI_index_t>(array->elem_len);
  CFI_index_t elements = 1;
  for (const CFI_dim_t& dimension : dimensions_of(array)) {
    if (dimension.extent <= 0) return 0;
    if (dimension.sm != elements * width && dimension.extent != 1) return 0;
    elements *= dimension.extent;
  }
  return static_cast<size_t>(elements);
}

// Strings are counted in characters, and other types that travel as bytes in whole elements.
size_t counted_bytes(Descriptor array) {
#if defined(CFI_type_ucs4_char)  // gfortran
  if (array->type == CFI_type_ucs4_char) return sizeof(char32_t);
#elif defined(CFI_type_char32_t)  // LLVM Flang
  if (array->type == CFI_type_char32_t) return sizeof(char32_t);
#endif
  return array->type == CFI_type_char || array->elem_len == 0 ? 1 : array->elem_len;
}

// gfortran describes these arguments wrongly: it gives the size of its own bookkeeping, or says
// that their elements are addresses.
bool is_misdescribed([[maybe_unused]] Descriptor array) {
#ifdef CFI_type_Logical
  return array->type == CFI_type_other || array->type == CFI_type_cptr;
#else
  return false;
#endif
}

[[gnu::noinline]] Array any_array_of(Descriptor array, const char* name) {
  const size_t elements = elements_of(array, name);
  Array described{array->base_addr, elements, dtype_of(array)};
  if (described.dtype == FERRY_BYTE) {
    if (is_address(array)) refuse(name, " is a type(c_ptr), which needs a count and a dtype");
    if (is_misdescribed(array)) {
      refuse(name, " is polymorphic or an array of type(c_ptr), which gfortran describes alike: ",
             "pass it inside select type, or as integers");
    }
    described.count *= array->elem_len;
    described.unit = counted_bytes(array);
    described.is_text = array->type == CFI_type_char;
  }
  if (described.count > 0 && contiguous_elements(array) == 0) described.section = array;
  return described;
}

template <typename Integer>
int64_t load(const void* address) {
  Integer value = 0;
  std::memcpy(&value, address, sizeof value);
  return value;
}

}  // namespace

ferry_dtype dtype_of(Descriptor array) {
  for (const KnownType& known : known_types) {
    if (known.code == array->type) return known.dtype;
  }
  return FERRY_BYTE;
}

bool is_address(Descriptor argument) {
  return argument->type == CFI_type_cptr && argument->rank == 0;
}

// An assumed size shows as a last extent of -1, and under gfortran so does a(3:1).
size_t elements_of(Descriptor array, const char* name) {
  if (array == nullptr) [[unlikely]]
    refuse(name, " is absent or not allocated");
  size_t elements = 1;
  for (const CFI_dim_t& dimension : dimensions_of(array)) {
    elements *= extent_of(dimension);
  }
  const bool empty = array->rank > 0 && array->dim[array->rank - 1].extent == 0;
  if (array->base_addr == nullptr && !empty) [[unlikely]]
    refuse(name, " is absent or not allocated");
  if (array->rank > 0 && array->dim[array->rank - 1].extent == -1) [[unlikely]] {
    refuse(name, " is an assumed-size array, whose size is unknown: pass a section of it. ",
           "If it is an empty one such as a(3:1), which gfortran describes alike, write a(3:2)");
  }
  return elements;
}

// Contiguous numbers are the common case, and take one pass over the descriptor.
Array array_of(Descriptor array, const char* name) {
  if (is_absent(array)) return any_array_of(array, name);
  const size_t elements = contiguous_elements(array);
  const ferry_dtype dtype = dtype_of(array);
  if (elements == 0 || dtype == FERRY_BYTE) return any_array_of(array, name);
  return {array->base_addr, elements, dtype};
}

Array contiguous_array_of(Descriptor array, const char* name) {
  const Array described = array_of(array, name);
  if (described.section != nullptr) refuse(name, " is a strided section, but must be contiguous");
  return described;
}

void* element_at(Descriptor array, size_t index) {
  auto rest = static_cast<CFI_index_t>(index);
  auto* element = static_cast<std::byte*>(array->base_addr);
  for (const CFI_dim_t& dimension : dimensions_of(array)) {
    element += rest % dimension.extent * dimension.sm;
    rest /= dimension.extent;
  }
  return element;
}

Integers::Integers(Descriptor list, const char* name)
    : list_(list), name_(name), size_(elements_of(list, name)) {
  const ferry_dtype dtype = dtype_of(list);
  if (dtype < FERRY_INT8 || dtype > FERRY_INT64) refuse(name, " must be of type integer");
}

void Integers::require_size(size_t size, const char* for_each) const {
  if (size_ == size) return;
  refuse(name_, " has ", size_, " entries, but needs ", size, ": one for each ", for_each);
}

int64_t Integers::operator[](size_t index) const {
  const void* address = element_at(list_, index);
  switch (list_->elem_len) {
    case 1: return load<int8_t>(address);
    case 2: return load<int16_t>(address);
    case 4: return load<int32_t>(address);
    default: return load<int64_t>(address);
  }
}

size_t Integers::count(size_t index) const {
  const int64_t value = (*this)[index];
  if (value >= 0) return static_cast<size_t>(value);
  if (list_->rank == 0) refuse(name_, " is ", value, ", but must be 0 or more");
  refuse(name_, "(", index + 1, ") is ", value, ", but must be 0 or more");
}

size_t count_of(Descriptor count, const char* name) {
  if (count->rank != 0) refuse(name, " must be a scalar");
  return Integers(count, name).count(0);
}

std::string string_of(Descriptor characters) {
  const std::string_view text(static_cast<const char*>(characters->base_addr),
                              characters->elem_len);
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

}  // namespace ferry::fortran
