// One of PyTorch's calls while it is being posted. It turns tensors into buffers, through copies
// where their strides or their overlap need them.
#pragma once

#include <ATen/MemoryOverlap.h>

#include "work.hpp"

namespace ferry_torch {

// A list of tensors as the blocks of a v-form, wherever each lies.
struct Blocks {
  std::byte* base = nullptr;
  c10::SmallVector<size_t, 16> counts, offsets;
};

class Call {
 public:
  struct Kind {
    c10d::OpType type;
    const char* name;
    bool is_async = true;
    milliseconds timeout{};
  };

  Call(const std::shared_ptr<Group>& group, const Lane& lane, const Kind& kind,
       at::TensorList inputs)
      : group_(*group),
        lane_(lane),
        kind_(kind),
        pending_(std::make_shared<Pending>(group, kind.name)) {
    pending_->timeout = kind.timeout;
    pending_->is_collective = !c10d::isP2POp(kind.type) && kind.type != c10d::OpType::COALESCED;
    if (at::hasCallbacks()) [[unlikely]]
      start_profile(inputs);
  }
  ~Call() {
    if (pending_ == nullptr) return;
    pending_->copies.clear();
    pending_->let_go();
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ferry_comm comm() const { return lane_.comm; }
  c10::Device device() const {
    return lane_.stream ? lane_.stream->device() : c10::Device(at::kCPU);
  }

  // Runs `body`, whose work on a GPU goes to the lane's stream, after that of the current one.
  template <typename Body>
  void add(Body body) {
    if (!lane_.stream) return body(*this);
    c10::Event earlier(lane_.stream->device_type());
    earlier.record(current_stream(device()));
    earlier.block(*lane_.stream);
    const c10::StreamGuard guard(*lane_.stream);
    body(*this);
  }

  // `post` makes one of Ferry's calls with the request that it is given. Ferry refuses buffers that
  // overlap, and then gets copies of them all.
  template <typename Post>
  void post(Post post) {
    const size_t copies = pending_->copies.size();
    ferry_status status = attempt(post, false);
    if (status == FERRY_ERR_INVALID) [[unlikely]] {
      pending_->copies.resize(copies);
      status = attempt(post, true);
    }
    if (status != FERRY_OK && status != FERRY_ERR_INVALID) group_.keep(pending_->buffers);
    check(status, kind_.name);
  }

  void* read(const Tensor& tensor) { return buffer_for(tensor, true, false); }
  void* write(const Tensor& tensor) { return buffer_for(tensor, false, true); }
  void* update(const Tensor& tensor) { return buffer_for(tensor, true, true); }

  // `access` is one of those three. Each must have the type of `like`.
  Blocks blocks(at::TensorList tensors, const Tensor& like, void* (Call::*access)(const Tensor&)) {
    const auto ranks = static_cast<size_t>(ferry_size(comm()));
    TORCH_CHECK_VALUE(tensors.size() == ranks, kind_.name, " needs a list of ", ranks,
                      " tensors, one for each rank, but got ", tensors.size());
    Blocks made;
    uintptr_t lowest = UINTPTR_MAX;
    for (const Tensor& tensor : tensors) {
      check_same_type(tensor, like);
      made.counts.push_back(count_of(tensor));
      made.offsets.push_back(reinterpret_cast<uintptr_t>((this->*access)(tensor)));
      if (made.counts.back() > 0) lowest = std::min(lowest, made.offsets.back());
    }
    if (lowest != UINTPTR_MAX) made.base = reinterpret_cast<std::byte*>(lowest);
    const size_t width = ferry_dtype_size(dtype_of(like));
    for (size_t i = 0; i < ranks; ++i)
      made.offsets[i] = made.counts[i] > 0 ? (made.offsets[i] - lowest) / width : 0;
    return made;
  }

  void check_same_type(const Tensor& tensor, const Tensor& other) const {
    TORCH_CHECK_TYPE(tensor.scalar_type() == other.scalar_type(), kind_.name,
                     " needs tensors of one type, but got ", tensor.scalar_type(), " and ",
                     other.scalar_type());
  }

  void transfer(ferry_p2p_kind kind, const Tensor& tensor, int peer, int tag) {
    void* const data = kind == FERRY_SEND ? read(tensor) : write(tensor);
    const size_t count = count_of(tensor);
    // On a stream, each would wait for the one before unless they go as a batch.
    if (lane_.stream)
      return messages_.push_back(
          {kind, data, count, dtype_of(tensor), peer, tag, nullptr, nullptr, {}});
    ferry_request* const request = &pending_->requests.emplace_back();
    if (kind == FERRY_SEND)
      return check(ferry_isend(comm(), data, count, dtype_of(tensor), peer, tag, request),
                   kind_.name);
    // The count stands if the receive is withdrawn.
    Pending::Receipt& receipt =
        pending_->receipts.emplace_back(Pending::Receipt{{peer, tag, count, FERRY_OK, {}}, count});
    check(ferry_irecv(comm(), data, count, dtype_of(tensor), peer, tag, &receipt.got, request),
          kind_.name);
  }

  void end_after_earlier_collectives() { pending_->earlier = group_.unfinished(); }

  void add_result(at::TensorList tensors) {
    if (kind_.is_async)
      pending_->result.insert(pending_->result.end(), tensors.begin(), tensors.end());
  }

  // Null for a call that is not asynchronous.
  WorkPointer end() {
    if (lane_.stream) return end_on(*lane_.stream);
    if (!kind_.is_async) {
      std::exchange(pending_, nullptr)->wait({});
      return nullptr;
    }
    pending_->publish();
    return c10::make_intrusive<HostWork>(ferry_rank(comm()), kind_.type, std::move(pending_));
  }

 private:
  void start_profile(at::TensorList inputs) {
    auto profile = std::make_unique<at::RecordFunction>(at::RecordScope::USER_SCOPE);
    if (!profile->isActive()) return;
    const std::vector<c10::IValue> values(inputs.begin(), inputs.end());
    profile->_setAsync();
    profile->before(std::string("ferry:") + kind_.name,
                    c10::ArrayRef<const c10::IValue>(values.data(), values.size()));
    pending_->profile = std::move(profile);
  }

  template <typename Post>
  ferry_status attempt(Post& post, bool copies_all) {
    copies_all_ = copies_all;
    if (lane_.stream) return post(nullptr);
    if (kind_.is_async) return post(&pending_->requests.emplace_back());
    const OwnDeadline deadline(kind_.timeout);
    const Interruptible interruptible(comm());
    return post(nullptr);
  }

  void* buffer_for(const Tensor& tensor, bool reads, bool writes) {
    TORCH_CHECK_NOT_IMPLEMENTED(tensor.layout() == at::kStrided, "the back end 'ferry' has no ",
                                kind_.name, " of sparse tensors", lane_.stream ? " on a GPU" : "");
    TORCH_CHECK_VALUE(tensor.device() == device(), kind_.name,
                      " needs tensors on one device, but got ", tensor.device(), " and ", device());
    if (tensor.numel() == 0) return nullptr;
    // PyTorch's allocator must not reuse the memory before the lane's stream has finished with it.
    if (lane_.stream)
      c10::impl::VirtualGuardImpl(device().type())
          .recordDataPtrOnStream(tensor.storage().data_ptr(), *lane_.stream);
    void* const data =
        writes ? tensor.mutable_data_ptr() : const_cast<void*>(tensor.const_data_ptr());
    pending_->buffers.push_back(tensor);
    const bool is_aligned = reinterpret_cast<uintptr_t>(data) % tensor.itemsize() == 0;
    if (tensor.is_contiguous() && is_aligned && !tensor.is_conj() && !tensor.is_neg() &&
        !copies_all_) [[likely]]
      return data;

    if (writes) at::assert_no_internal_overlap(tensor);
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const Tensor dense = tensor.new_empty(tensor.sizes());
    if (reads) dense.copy_(tensor);
    if (writes) pending_->copies.push_back({tensor, dense});
    return pending_->buffers.emplace_back(dense).mutable_data_ptr();
  }

  WorkPointer end_on(c10::Stream stream) {
    {
      const c10::StreamGuard guard(stream);
      if (!messages_.empty())
        check(ferry_batch_isend_irecv(comm(), messages_.data(), messages_.size(), nullptr),
              kind_.name);
      pending_->make_copies();
    }
    const auto work =
        c10::make_intrusive<StreamWork>(ferry_rank(group_.host().comm), kind_.type, kind_.name,
                                        comm(), stream, std::move(pending_->result));
    pending_.reset();
    if (kind_.is_async) return work;
    work->synchronize();
    return nullptr;
  }

  Group& group_;
  const Lane& lane_;
  Kind kind_;
  std::shared_ptr<Pending> pending_;
  std::vector<ferry_p2p> messages_;
  bool copies_all_ = false;
};

}  // namespace ferry_torch
