// Checks that the training calls share. Each throws INVALID and names the argument.
#pragma once

#include <ferry/params.h>

#include "api/arguments.hpp"
#include "api/communication/streams.hpp"
#include "api/entry.hpp"
#include "api/sized_struct.hpp"
#include "training/ranks.hpp"

namespace ferry::api {

using training::Ranks;

// For calls on a communicator that must still work.
template <typename Body>
ferry_status with_ranks(const char* function, ferry_comm comm, Body body) {
  return posting(function, comm, nullptr, [&](Communicator& communicator) {
    refuse_stream_communicator(communicator);
    communicator.channel().check_turn();
    body(Ranks(communicator));
  });
}

// An argument that is a list of tensors, or one tensor.
class TensorList {
 public:
  enum class Data : uint8_t { required, optional };

  // Without `cuda`, everything counts as host memory.
  TensorList(const ferry_tensor* given, size_t n, const char* name, bool cuda,
             Data data = Data::required);
  TensorList(const ferry_tensor* given, const char* name, bool cuda);
  ~TensorList();
  TensorList(const TensorList&) = delete;
  TensorList& operator=(const TensorList&) = delete;

  std::span<const ferry_tensor> given() const { return {given_, size()}; }
  Tensors tensors() const { return tensors_; }
  size_t size() const { return tensors_.size(); }
  const Tensor& operator[](size_t index) const { return tensors_[index]; }
  // "params[2] (\"fc.weight\")"
  std::string title(size_t index) const;

  void require_some() const;
  // That every entry has this type, which `source` explains.
  void require_type(ferry_dtype dtype, const char* source) const;
  // That there are some, all with the count and type of the first.
  void require_alike() const;
  // That an entry has the count and type of another list's.
  void require_match(size_t index, const TensorList& other, size_t other_index) const;
  // Gives the device that holds them all.
  int require_one_device() const;
  // Puts empty tensors on the device of the first that is not, so that they form no group of their
  // own.
  void place_empty_ones();

 private:
  void read(size_t n, bool cuda, Data data);
  std::string position(size_t index) const;
  size_t first_filled() const;

  const ferry_tensor* given_;
  const char* name_;
  bool is_single_ = false;
  std::vector<Tensor> tensors_;
};

// Finds tensors that a call would write while it also reads or writes them as another.
class OverlapCheck {
 public:
  OverlapCheck();

  // From at most two lists.
  void add(const TensorList& list, size_t begin, size_t end, bool written);
  void add(const TensorList& list, bool written) { add(list, 0, list.size(), written); }
  void run();

 private:
  std::array<const TensorList*, 2> lists_{};
  std::vector<Extent>& extents_;
  bool ascending_ = true;  // and disjoint, which spares the sort
};

}  // namespace ferry::api
