#include "api/communication/batch_check.hpp"

#include "base/bytes.hpp"

namespace ferry::api {
namespace {

[[noreturn]] void refuse_entries(const Extent& one, const Extent& other) {
  fail(FERRY_ERR_INVALID, "ops[", one.label, "].buffer and ops[", other.label,
       "].buffer overlap, which only sends may");
}

void compare(const Extent& one, const View& view, const Extent& other, const View& other_view) {
  const auto distance = static_cast<ptrdiff_t>(other.begin - one.begin);
  const bool near =
      distance < view.end() - other_view.lowest() && distance > view.lowest() - other_view.end();
  if (near && (one.written || other.written) && overlap(view, other_view, distance)) {
    refuse_entries(one, other);
  }
}

}  // namespace

void BatchCheck::add(const Extent& extent, const Layout* layout) {
  if (layout == nullptr || layout->view.contiguous()) return plain_.push_back(extent);
  strided_.push_back({extent, layout});
}

void BatchCheck::run() {
  Extent first{};
  Extent second{};
  if (find_conflict(plain_, first, second)) refuse_entries(first, second);
  if (strided_.empty()) return;
  const uint64_t batch = digest();
  uint64_t& remembered = passed_[batch % passed_.size()];
  if (remembered != batch) compare_views();
  remembered = batch;
}

void BatchCheck::compare_views() {
  for (auto one = strided_.begin(); one != strided_.end(); ++one) {
    for (auto other = one + 1; other != strided_.end(); ++other) {
      compare(one->extent, one->layout->view, other->extent, other->layout->view);
    }
  }
  for (const Extent& extent : plain_) {
    const View whole(extent.end - extent.begin, {});
    for (const Strided& one : strided_) compare(one.extent, one.layout->view, extent, whole);
  }
}

uint64_t BatchCheck::digest() const {
  uint64_t digest = 0;
  const auto fold = [&](const Extent& extent, uint64_t shape) {
    digest = mix(mix(digest, extent.begin), 2 * shape + (extent.written ? 1 : 0));
  };
  for (const Extent& extent : plain_) fold(extent, extent.end);
  for (const Strided& one : strided_) fold(one.extent, one.layout->digest);
  return digest;
}

}  // namespace ferry::api
