// The part of <ferry/ferry.hpp> that describes data: elements, buffers, blocks and layouts.
#ifndef FERRY_CXX_BUFFERS_HPP
#define FERRY_CXX_BUFFERS_HPP

#include <ferry/layout.h>
#include <ferry/cxx/error.hpp>

#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace ferry {

// ---- Elements and buffers ----

// Specialise this for other types, such as __half.
template <typename T>
inline constexpr ferry_dtype dtype_of = 0;
template <std::integral T>
requires(sizeof(T) <= 8) inline constexpr ferry_dtype dtype_of<T> =
    (std::is_signed_v<T> ? FERRY_INT8 : FERRY_UINT8) + std::countr_zero(sizeof(T));
// clang-format off
template <> inline constexpr ferry_dtype dtype_of<bool> = FERRY_BOOL;
template <> inline constexpr ferry_dtype dtype_of<std::byte> = FERRY_BYTE;
template <> inline constexpr ferry_dtype dtype_of<float> = FERRY_FLOAT32;
template <> inline constexpr ferry_dtype dtype_of<double> = FERRY_FLOAT64;
template <> inline constexpr ferry_dtype dtype_of<std::complex<float>> = FERRY_COMPLEX64;
template <> inline constexpr ferry_dtype dtype_of<std::complex<double>> = FERRY_COMPLEX128;
template <> inline constexpr ferry_dtype dtype_of<ferry_float64_int64> = FERRY_FLOAT64_INT64;

template <typename T>
concept element = dtype_of<std::remove_cv_t<T>> != 0;

// A buffer that a call goes on using after it returns must not be a temporary that owns its data.
template <typename R, bool Kept>
concept input = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
                element<std::ranges::range_value_t<R>> && (!Kept || std::ranges::borrowed_range<R>);

// Nor may an output buffer, since nobody could read the result.
template <typename R, typename Like = R>
concept output = input<R, true> &&
                 std::ranges::output_range<R, std::ranges::range_value_t<R>> &&
                 std::same_as<std::ranges::range_value_t<R>, std::ranges::range_value_t<Like>>;
// clang-format on

// Each rank's part of a buffer, in elements. Without offsets, they are packed.
struct blocks {
  std::span<const size_t> counts;
  std::span<const size_t> offsets = {};
};

namespace detail {

using std::ranges::data;

template <typename R>
size_t count(R &buffer) {
  return static_cast<size_t>(std::ranges::size(buffer));
}

template <typename R>
inline constexpr ferry_dtype dtype = dtype_of<std::ranges::range_value_t<R>>;

inline void expect(const char *name, size_t given, size_t needed) {
  if (given == needed) return;
  throw error(FERRY_ERR_INVALID, std::string(name) + " has " + std::to_string(given) +
                                     " elements, but needs " + std::to_string(needed));
}

// Checks that a buffer of `length` elements holds the parts, and gives their offsets for C.
inline const size_t *fit(const char *name, size_t length, const blocks &parts, size_t ranks) {
  expect("counts", parts.counts.size(), ranks);
  if (!parts.offsets.empty()) expect("offsets", parts.offsets.size(), ranks);
  for (size_t rank = 0, end = 0; rank < ranks; ++rank) {
    const size_t begin = parts.offsets.empty() ? end : parts.offsets[rank];
    if (parts.counts[rank] == 0) continue;
    if (begin > length || parts.counts[rank] > length - begin) {
      throw error(FERRY_ERR_INVALID, std::string(name) + " is too short for the block of rank " +
                                         std::to_string(rank));
    }
    end = begin + parts.counts[rank];
  }
  return parts.offsets.empty() ? nullptr : parts.offsets.data();
}

template <typename T>
ferry_p2p p2p(ferry_p2p_kind kind, const T *buffer, size_t elements, int peer, int tag,
              const ferry_layout *view = nullptr, ferry_message *got = nullptr) {
  return {kind, const_cast<T *>(buffer), elements, dtype_of<T>, peer, tag, view, got, {}};
}

}  // namespace detail

// ---- Layouts and batches ----

template <element T>
class layout {
 public:
  using sizes = const std::vector<size_t> &;

  static layout strided(sizes extents, const std::vector<ptrdiff_t> &byte_strides,
                        ferry_order order = FERRY_ORDER_C) {
    detail::expect("byte_strides", byte_strides.size(), extents.size());
    return layout(ferry_layout_strided, extents.size(), extents.data(), byte_strides.data(), order);
  }
  static layout subarray(sizes whole, sizes extents, sizes starts,
                         ferry_order order = FERRY_ORDER_C) {
    detail::expect("extents", extents.size(), whole.size());
    detail::expect("starts", starts.size(), whole.size());
    return layout(ferry_layout_subarray, whole.size(), whole.data(), extents.data(), starts.data(),
                  order);
  }

  size_t count() const { return ferry_layout_count(get()); }
  const ferry_layout *get() const { return handle_.get(); }

  // Entries of a batch, for the view that begins at `origin`. The layout must last until it is
  // posted.
  [[nodiscard]] ferry_p2p p2p_send(const T *origin, int peer, int tag) const & {
    return detail::p2p(FERRY_SEND, origin, count(), peer, tag, get());
  }
  [[nodiscard]] ferry_p2p p2p_recv(T *origin, int peer, int tag,
                                   ferry_message *got = nullptr) const & {
    return detail::p2p(FERRY_RECV, origin, count(), peer, tag, get(), got);
  }
  void p2p_send(const T *, int, int) const && = delete;
  void p2p_recv(T *, int, int, ferry_message * = nullptr) const && = delete;

 private:
  struct destroy {
    void operator()(ferry_layout *handle) const { ferry_layout_destroy(handle); }
  };

  template <typename... Shape>
  layout(auto make, size_t dims, Shape... shape) {
    ferry_layout *made = nullptr;
    check(make(static_cast<int>(dims), shape..., dtype_of<T>, &made));
    handle_.reset(made);
  }

  std::unique_ptr<ferry_layout, destroy> handle_;
};

// Entries of a batch, for whole buffers.
template <input<true> In>
[[nodiscard]] ferry_p2p p2p_send(In &&in, int peer, int tag) {
  return detail::p2p(FERRY_SEND, detail::data(in), detail::count(in), peer, tag);
}
template <output Out>
[[nodiscard]] ferry_p2p p2p_recv(Out &&out, int peer, int tag, ferry_message *got = nullptr) {
  return detail::p2p(FERRY_RECV, detail::data(out), detail::count(out), peer, tag, nullptr, got);
}

}  // namespace ferry

#endif
