#include "api/training/tensors.hpp"

#include "training/agreement.hpp"

namespace ferry::api {
namespace {

constexpr size_t most_spare_lists = 8;

// Storage that earlier lists have left, so that a steady call allocates nothing. Like the next,
// it is guarded by the lock and never destroyed.
std::vector<std::vector<Tensor>>& spare_tensor_lists() {
  static auto& kept = *new std::vector<std::vector<Tensor>>;
  return kept;
}

std::vector<Extent>& tensor_extents() {
  static auto& kept = *new std::vector<Extent>;
  return kept;
}

void check_tensor_shape(const ferry_tensor& tensor) {
  if (tensor.dims < 0) fail(FERRY_ERR_INVALID, "dims is ", tensor.dims, ", but must be 0 or more");
  size_t product = 1;
  for (const size_t extent :
       std::span(&required(tensor.shape, "shape"), static_cast<size_t>(tensor.dims))) {
    if (__builtin_mul_overflow(product, extent, &product)) product = SIZE_MAX;
  }
  if (product != tensor.count) {
    fail(FERRY_ERR_INVALID, "count is ", tensor.count, ", but shape has ", product, " elements");
  }
}

// Gives its bytes.
size_t check_tensor(const ferry_tensor& tensor, TensorList::Data data) {
  const size_t bytes = checked_bytes(tensor.count, checked_width(tensor.dtype), "count");
  if (data == TensorList::Data::required) check_buffer(tensor.data, bytes, "data");
  if (tensor.dims != 0) check_tensor_shape(tensor);
  if (tensor.reserved != 0) fail(FERRY_ERR_INVALID, "reserved must be zero");
  return bytes;
}

std::string count_and_type(const Tensor& tensor) {
  return join(tensor.count, " ", dtype_name(tensor.dtype));
}

std::string place_of_tensor(const Tensor& tensor) {
  return tensor.location.on_device() ? join("GPU ", tensor.location.device) : "the host";
}

}  // namespace

TensorList::TensorList(const ferry_tensor* given, size_t n, const char* name, bool cuda, Data data)
    : given_(given), name_(name) {
  read(n, cuda, data);
}

TensorList::TensorList(const ferry_tensor* given, const char* name, bool cuda)
    : given_(given), name_(name), is_single_(true) {
  read(1, cuda, Data::required);
}

TensorList::~TensorList() {
  auto& spares = spare_tensor_lists();
  if (spares.size() < spares.capacity()) spares.push_back(std::move(tensors_));
}

void TensorList::read(size_t n, bool cuda, Data data) {
  if (checked_bytes(n, sizeof *given_, "n") > 0) required(given_, name_);
  auto& spares = spare_tensor_lists();
  spares.reserve(most_spare_lists);
  if (!spares.empty()) {
    tensors_ = std::move(spares.back());
    spares.pop_back();
  }
  tensors_.resize(n);
  size_t total = 0;
  for (size_t i = 0; i < n; ++i) {
    const ferry_tensor& tensor = given_[i];
    try {
      total += check_tensor(tensor, data);
      if (total > PTRDIFF_MAX) fail(FERRY_ERR_INVALID, "the counts are too large for any buffer");
    } catch (const Error& error) {
      fail(error.status(), position(i), ": ", error.what());  // its name cannot be trusted
    }
    tensors_[i].locate(tensor.data, tensor.count, tensor.dtype, cuda);
  }
}

std::string TensorList::position(size_t index) const {
  return is_single_ ? name_ : join(name_, "[", index, "]");
}

std::string TensorList::title(size_t index) const {
  return training::with_name(position(index), given_[index].name);
}

void TensorList::require_some() const {
  if (tensors_.empty()) fail(FERRY_ERR_INVALID, "n is 0, but ", name_, " must not be empty");
}

void TensorList::require_type(ferry_dtype dtype, const char* source) const {
  for (size_t i = 0; i < size(); ++i) {
    if (tensors_[i].dtype == dtype) continue;
    fail(FERRY_ERR_INVALID, title(i), " is ", dtype_name(tensors_[i].dtype), ", but ", source,
         " is ", dtype_name(dtype));
  }
}

void TensorList::require_alike() const {
  require_some();
  for (size_t i = 1; i < size(); ++i) require_match(i, *this, 0);
}

void TensorList::require_match(size_t index, const TensorList& other, size_t other_index) const {
  const Tensor& mine = tensors_[index];
  const Tensor& theirs = other[other_index];
  if (mine.count == theirs.count && mine.dtype == theirs.dtype) return;
  fail(FERRY_ERR_INVALID, title(index), " has ", count_and_type(mine), ", but ",
       other.title(other_index), " has ", count_and_type(theirs));
}

size_t TensorList::first_filled() const {
  const auto found = std::find_if(tensors_.begin(), tensors_.end(),
                                  [](const Tensor& tensor) { return tensor.count > 0; });
  return found == tensors_.end() ? 0 : static_cast<size_t>(found - tensors_.begin());
}

int TensorList::require_one_device() const {
  require_some();
  const size_t first = first_filled();
  const int device = tensors_[first].location.device;
  for (size_t i = first; i < size(); ++i) {
    if (tensors_[i].count == 0 || tensors_[i].location.device == device) continue;
    fail(FERRY_ERR_INVALID, title(i), " is on ", place_of_tensor(tensors_[i]), ", but ",
         title(first), " is on ", place_of_tensor(tensors_[first]));
  }
  return device;
}

void TensorList::place_empty_ones() {
  const size_t first = first_filled();
  for (Tensor& tensor : tensors_) {
    if (tensor.count == 0) tensor.location.device = tensors_[first].location.device;
  }
}

OverlapCheck::OverlapCheck() : extents_(tensor_extents()) { extents_.clear(); }

void OverlapCheck::add(const TensorList& list, size_t begin, size_t end, bool written) {
  const size_t side = lists_[0] == nullptr || lists_[0] == &list ? 0 : 1;
  lists_[side] = &list;
  for (size_t i = begin; i < end; ++i) {
    if (list[i].count == 0) continue;
    const auto address = reinterpret_cast<uintptr_t>(list[i].data);
    ascending_ &= extents_.empty() || extents_.back().end <= address;
    Extent& extent = extents_.emplace_back();
    extent.begin = address;
    extent.end = address + list[i].bytes();
    extent.written = written;
    extent.label = 2 * i + side;
  }
}

void OverlapCheck::run() {
  Extent first{};
  Extent second{};
  if (ascending_ || !find_conflict(extents_, first, second)) return;
  const auto title = [&](size_t label) { return lists_[label % 2]->title(label / 2); };
  fail(FERRY_ERR_INVALID, title(std::min(first.label, second.label)), " and ",
       title(std::max(first.label, second.label)), " overlap");
}

}  // namespace ferry::api
