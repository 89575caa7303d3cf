#include "api/communication/batch_check.hpp"

#include "base/bytes.hpp"

namespace ferry::api {
namespace {

[[noreturn]] void refuse_entries(const Extent& one, const Extent& other) {
  fail(FERRY_ERR_INVALID, "ops[", one.label, "].buffer and ops[", other.label,
       "].buffer overlap, which only sends may");
}

// `one` is strided.
bool share_a_byte(const PlacedView& one, const PlacedView& other) {
  const auto distance = static_cast<ptrdiff_t>(other.address - one.address);
  return overlap(*one.view, other.view != nullptr ? *other.view : View(other.bytes, {}), distance);
}

}  // namespace

void BatchCheck::add(const Extent& extent, const Layout* layout) {
  if (layout == nullptr || layout->view.contiguous()) return contiguous_.push_back(extent);
  strided_.push_back({extent, layout});
}

void BatchCheck::run() {
  Extent first{};
  Extent second{};
  if (find_conflict(contiguous_, first, second)) refuse_entries(first, second);
  if (strided_.empty()) return;
  const uint64_t batch = digest();
  uint64_t& remembered = passed_[batch % passed_.size()];
  if (remembered != batch) compare_views();
  remembered = batch;
}

// Contiguous entries have already been compared with each other.
void BatchCheck::compare_views() {
  views_.clear();
  const auto place = [&](const Extent& extent, const View* view) {
    views_.push_back({view, extent.begin, extent.end - extent.begin, extent.written});
  };
  for (const Strided& one : strided_) place(one.extent, &one.layout->view);
  for (const Extent& extent : contiguous_) place(extent, nullptr);

  search_.for_each_candidate(views_, [this](size_t lower, size_t higher) {
    const size_t strided = strided_.size();
    if (lower >= strided || !share_a_byte(views_[lower], views_[higher])) return;
    refuse_entries(strided_[lower].extent,
                   higher < strided ? strided_[higher].extent : contiguous_[higher - strided]);
  });
}

uint64_t BatchCheck::digest() const {
  uint64_t digest = 0;
  const auto fold = [&](const Extent& extent, uint64_t shape) {
    digest = mix(mix(digest, extent.begin), 2 * shape + (extent.written ? 1 : 0));
  };
  for (const Extent& extent : contiguous_) fold(extent, extent.end);
  for (const Strided& one : strided_) fold(one.extent, one.layout->digest);
  return digest;
}

}  // namespace ferry::api
