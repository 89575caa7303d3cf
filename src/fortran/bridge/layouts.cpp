// The calls of layouts.f90.
#include <algorithm>
#include <array>

#include "sections.hpp"

namespace ferry::fortran {
namespace {

int dims_of(Descriptor extents) {
  const size_t dims = elements_of(extents, "extents");
  if (dims > FERRY_MAX_DIMS)
    refuse("extents has ", dims, " entries, but at most ", FERRY_MAX_DIMS, " fit");
  return static_cast<int>(dims);
}

template <typename Value>
std::array<Value, FERRY_MAX_DIMS> per_dimension(Descriptor list, const char* name, int dims) {
  const Integers integers(list, name);
  integers.require_size(static_cast<size_t>(dims), "of extents");
  std::array<Value, FERRY_MAX_DIMS> values{};
  for (size_t i = 0; i < integers.size(); ++i) {
    if constexpr (std::is_signed_v<Value>) {
      values[i] = integers[i];
    } else {
      values[i] = integers.count(i);
    }
  }
  return values;
}

ferry_order order_of(const int* order) {
  const int value = value_or<int>(order, FERRY_ORDER_FORTRAN);
  if (value == FERRY_ORDER_FORTRAN) return FERRY_ORDER_FORTRAN;
  if (value != FERRY_ORDER_C) refuse("order is neither FERRY_ORDER_C nor FERRY_ORDER_FORTRAN");
  return FERRY_ORDER_C;
}

// An address cannot be read from a descriptor: gfortran's points at a type(c_ptr) variable, but
// for c_loc(x) it points at x.
Array array_to_copy(Descriptor array, const char* name) {
  if (is_address(array)) refuse(name, " is a type(c_ptr): make an array of it with c_f_pointer");
  return contiguous_array_of(array, name);
}

void* start_of(Descriptor buffer) { return array_to_copy(buffer, "buffer").data; }

void* start_of_packed(Descriptor packed, const ferry_layout* layout) {
  const Array room = array_to_copy(packed, "packed");
  const size_t count = ferry_layout_count(layout);
  const size_t fit = room.count * ferry_dtype_size(room.dtype) /
                     std::max<size_t>(ferry_dtype_size(ferry_layout_dtype(layout)), 1);
  if (fit < count) refuse("packed has room for ", fit, " elements, but layout has ", count);
  return room.data;
}

}  // namespace

FERRY_FORTRAN void ferry_f_layout_strided(Descriptor extents, Descriptor byte_strides,
                                          const ferry_dtype& dtype, ferry_layout** layout,
                                          const int* order, int* ierr) {
  *layout = nullptr;
  guarded("ferry_layout_strided", ierr, [&] {
    const int dims = dims_of(extents);
    check(ferry_layout_strided(dims, per_dimension<size_t>(extents, "extents", dims).data(),
                               per_dimension<ptrdiff_t>(byte_strides, "byte_strides", dims).data(),
                               order_of(order), dtype, layout));
  });
}

FERRY_FORTRAN void ferry_f_layout_subarray(Descriptor sizes, Descriptor extents, Descriptor starts,
                                           const ferry_dtype& dtype, ferry_layout** layout,
                                           const int* order, int* ierr) {
  *layout = nullptr;
  guarded("ferry_layout_subarray", ierr, [&] {
    const int dims = dims_of(extents);
    check(ferry_layout_subarray(dims, per_dimension<size_t>(sizes, "sizes", dims).data(),
                                per_dimension<size_t>(extents, "extents", dims).data(),
                                per_dimension<size_t>(starts, "starts", dims).data(),
                                order_of(order), dtype, layout));
  });
}

FERRY_FORTRAN void ferry_f_layout_destroy(ferry_layout*& layout, int* ierr) {
  conclude(destroy(ferry_layout_destroy, layout), ierr);
}

FERRY_FORTRAN size_t ferry_f_layout_count(ferry_layout* const& layout) {
  return ferry_layout_count(layout);
}

FERRY_FORTRAN WrappedDtype ferry_f_layout_dtype(ferry_layout* const& layout) {
  return {ferry_layout_dtype(layout)};
}

FERRY_FORTRAN void ferry_f_pack(const ferry_comm& comm, Descriptor buffer,
                                ferry_layout* const& layout, Descriptor packed, int* ierr) {
  guarded("ferry_pack", ierr, [&] {
    check(ferry_pack(comm, start_of(buffer), layout, start_of_packed(packed, layout)));
  });
}

FERRY_FORTRAN void ferry_f_unpack(const ferry_comm& comm, Descriptor packed, Descriptor buffer,
                                  ferry_layout* const& layout, int* ierr) {
  guarded("ferry_unpack", ierr, [&] {
    check(ferry_unpack(comm, start_of_packed(packed, layout), start_of(buffer), layout));
  });
}

}  // namespace ferry::fortran
