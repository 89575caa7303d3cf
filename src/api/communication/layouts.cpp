// Making layouts, and packing by them.
#include "api/communication/layouts.hpp"

#include <ferry/layout.h>

#include <optional>

#include "api/arguments.hpp"
#include "api/communication/streams.hpp"
#include "api/entry.hpp"
#include "api/handle_table.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

static_assert(FERRY_MAX_DIMS == View::most_axes);

// Layouts are stored without an allocation each, because Fortran makes one for every array section
// in every call.
using Layouts = HandleTable<ferry_layout*, Layout, std::optional<Layout>>;

// The caller's dimensions, from the one that varies fastest.
class Dimensions {
 public:
  Dimensions(int dims, const ferry_order& order)
      : count_(static_cast<size_t>(dims)), last_is_fastest_(raw(order) == FERRY_ORDER_C) {
    if (dims < 0 || dims > FERRY_MAX_DIMS) {
      fail(FERRY_ERR_INVALID, "dims is ", dims, ", but must be 0 to ", FERRY_MAX_DIMS);
    }
    if (raw(order) != FERRY_ORDER_C && raw(order) != FERRY_ORDER_FORTRAN) {
      fail(FERRY_ERR_INVALID, "order is neither FERRY_ORDER_C nor FERRY_ORDER_FORTRAN");
    }
  }

  size_t count() const { return count_; }
  size_t operator[](size_t axis) const { return last_is_fastest_ ? count_ - 1 - axis : axis; }
  template <typename Value>
  void check(const Value* values, const char* name) const {
    check_buffer(values, count_ * sizeof(Value), name);
  }

 private:
  size_t count_;
  bool last_is_fastest_;
};

ferry_layout* make_layout(std::span<const Axis> axes, size_t start, ferry_dtype dtype) {
  Layout layout{View(element_bytes(dtype), axes), static_cast<ptrdiff_t>(start)};
  layout.count = layout.view.bytes() / element_bytes(dtype);
  layout.dtype = dtype;
  layout.repeats = overlaps_itself(layout.view);
  layout.digest = mix(0, layout.view.run_bytes());
  for (const Axis& axis : layout.view.axes()) {
    layout.digest = mix(mix(layout.digest, axis.extent), static_cast<uint64_t>(axis.stride));
  }
  return Layouts::instance().add(layout);
}

ferry_status pack_by_layout(const char* function, ferry_comm comm, const void* buffer,
                            const ferry_layout* handle, const void* packed, Direction direction) {
  return posting(function, comm, nullptr, [&](Communicator& communicator) {
    refuse_stream_communicator(communicator);
    const Layout layout = layout_of(handle);  // a copy, because the call may wait
    const size_t bytes = layout.view.bytes();
    check_buffer(buffer, bytes, "buffer");
    check_buffer(packed, bytes, "packed");
    if (direction == Direction::unpack) check_writable(layout);
    const PackJob job{&layout.view, layout.first_in(buffer),
                      static_cast<std::byte*>(const_cast<void*>(packed)), bytes};
    if (overlap(layout.view, View(bytes, {}), job.packed - job.first)) {
      fail(FERRY_ERR_INVALID, "packed overlaps the view of buffer");
    }
    communicator.pack(job, direction);
  });
}

}  // namespace

const Layout& api::layout_of(const ferry_layout* handle) {
  return Layouts::instance().find(handle, "layout");
}

void api::check_writable(const Layout& layout) {
  if (layout.repeats) {
    fail(FERRY_ERR_INVALID, "layout has elements that overlap, so it can only be read");
  }
}

ferry_status ferry_layout_strided(int dims, const size_t* extents, const ptrdiff_t* byte_strides,
                                  ferry_order order, ferry_dtype dtype, ferry_layout** layout) {
  return guarded(__func__, [&] {
    required(layout, "layout") = nullptr;
    const Dimensions dimensions(dims, order);
    dimensions.check(extents, "extents");
    dimensions.check(byte_strides, "byte_strides");
    checked_width(dtype);
    std::array<Axis, View::most_axes> axes;
    for (size_t i = 0; i < dimensions.count(); ++i) {
      axes[i] = {extents[dimensions[i]], byte_strides[dimensions[i]]};
    }
    *layout = make_layout({axes.data(), dimensions.count()}, 0, dtype);
  });
}

ferry_status ferry_layout_subarray(int dims, const size_t* sizes, const size_t* extents,
                                   const size_t* starts, ferry_order order, ferry_dtype dtype,
                                   ferry_layout** layout) {
  return guarded(__func__, [&] {
    required(layout, "layout") = nullptr;
    const Dimensions dimensions(dims, order);
    dimensions.check(sizes, "sizes");
    dimensions.check(extents, "extents");
    dimensions.check(starts, "starts");
    std::array<Axis, View::most_axes> axes;
    size_t stride = checked_width(dtype);
    size_t start = 0;
    for (size_t i = 0; i < dimensions.count(); ++i) {
      const size_t d = dimensions[i];
      if (extents[d] > sizes[d] || starts[d] > sizes[d] - extents[d]) {
        fail(FERRY_ERR_INVALID, "starts[", d, "] is ", starts[d], " and extents[", d, "] is ",
             extents[d], ", which is beyond sizes[", d, "], ", sizes[d]);
      }
      axes[i] = {extents[d], static_cast<ptrdiff_t>(stride)};
      start += starts[d] * stride;
      stride = checked_bytes(sizes[d], stride, "an entry of sizes,");
    }
    *layout = make_layout({axes.data(), dimensions.count()}, start, dtype);
  });
}

ferry_status ferry_layout_destroy(ferry_layout* layout) {
  return guarded(__func__, [&] {
    if (layout != nullptr) Layouts::instance().take(layout, "layout");
  });
}

size_t ferry_layout_count(const ferry_layout* layout) {
  size_t count = 0;
  guarded(__func__, [&] { count = layout_of(layout).count; });
  return count;
}

ferry_dtype ferry_layout_dtype(const ferry_layout* layout) {
  ferry_dtype dtype = 0;
  guarded(__func__, [&] { dtype = layout_of(layout).dtype; });
  return dtype;
}

ferry_status ferry_pack(ferry_comm comm, const void* buffer, const ferry_layout* layout,
                        void* packed) {
  return pack_by_layout(__func__, comm, buffer, layout, packed, Direction::pack);
}

ferry_status ferry_unpack(ferry_comm comm, const void* packed, void* buffer,
                          const ferry_layout* layout) {
  return pack_by_layout(__func__, comm, buffer, layout, packed, Direction::unpack);
}
