#include "training/objects.hpp"

#include <cstdlib>

#include "training/batch.hpp"
#include "training/lists.hpp"

namespace ferry::training {
namespace {

// Stops the exchange of lengths from matching a call of the program's on the same number of
// integers.
constexpr uint64_t lengths_digest = mix_text(0, "lengths of objects");

// A length for each of several objects, and the collective that shares them.
class Lengths {
 public:
  Lengths(const Ranks& ranks, size_t n)
      : ranks_(ranks), memory_(ranks), all_(memory_.add(n, FERRY_UINT64)) {}

  const Tensor& all() const { return all_; }
  std::byte* own() const { return all_.part(ranks_.own(), 1).data; }

  uint64_t& operator[](size_t i) const { return reinterpret_cast<uint64_t*>(all_.data)[i]; }
  void note(Tensors objects) const {
    for (size_t i = 0; i < objects.size(); ++i) (*this)[i] = objects[i].count;
  }
  void share(const Stage& stage) const {
    Batch batch(ranks_, lengths_digest);
    batch.post(stage);
    ranks_.finish(batch.close());
  }
  void make_room(Inbox& received) const {
    for (size_t i = 0; i < all_.count; ++i) received.add((*this)[i]);
  }

 private:
  const Ranks& ranks_;
  Inbox memory_;
  Tensor all_;
};

}  // namespace

Inbox::~Inbox() {
  if (!ranks_.communicator().context().settled()) return;
  for (const Tensor& tensor : tensors_) std::free(tensor.data);
}

Tensor Inbox::add(size_t count, ferry_dtype dtype) {
  try {
    Tensor& tensor = tensors_.emplace_back(Tensor{nullptr, count, dtype, {}});
    if (count == 0) return tensor;
    tensor.data = static_cast<std::byte*>(std::malloc(tensor.bytes()));
    if (tensor.data == nullptr) fail(FERRY_ERR_SYSTEM, "no memory for ", tensor.bytes(), " bytes");
    return tensor;
  } catch (...) {
    ranks_.abort_for_exception();
  }
}

void broadcast_objects(const Ranks& ranks, Tensors objects, size_t n, int root, Inbox& received) {
  const Lengths lengths(ranks, n);
  lengths.note(objects);
  lengths.share(broadcast_stage(lengths.all(), root));
  if (ranks.rank() != root) lengths.make_room(received);
  ranks.finish(
      broadcast_coalesced(ranks, ranks.rank() == root ? objects : received.tensors(), root));
}

void scatter_objects(const Ranks& ranks, Tensors objects, int root, Inbox& received) {
  const bool is_root = ranks.rank() == root;
  const Lengths lengths(ranks, ranks.size());
  lengths.note(objects);
  lengths.share({Operation::scatter, FERRY_UINT64, 1, is_root ? lengths.all().data : nullptr,
                 lengths.own(), is_root, root});
  ranks.finish(scatter_list(ranks, objects, received.add(lengths[ranks.own()]), root));
}

void gather_objects(const Ranks& ranks, const Tensor& object, int root, Inbox& received) {
  const bool is_root = ranks.rank() == root;
  const Lengths lengths(ranks, ranks.size());
  lengths[ranks.own()] = object.count;
  lengths.share({Operation::gather, FERRY_UINT64, 1, lengths.own(),
                 is_root ? lengths.all().data : nullptr, is_root, root});
  if (is_root) lengths.make_room(received);
  ranks.finish(gather_list(ranks, object, received.tensors(), root));
}

void all_gather_objects(const Ranks& ranks, const Tensor& object, Inbox& received) {
  const Lengths lengths(ranks, ranks.size());
  lengths[ranks.own()] = object.count;
  lengths.share(all_gather_stage(ranks, lengths.all()));
  lengths.make_room(received);
  ranks.finish(all_gather_list(ranks, object, received.tensors()));
}

}  // namespace ferry::training
