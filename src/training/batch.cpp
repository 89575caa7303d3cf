#include "training/batch.hpp"

#include "base/pool.hpp"

namespace ferry::training {

// What a batch leaves with its last request.
class Batch::Remainder final : public Continuation {
 public:
  struct Unpacking {
    Tensor target;
    std::byte* source;  // as many elements, or as many partials
    int source_device;
    bool is_partial;
  };

  // Field by field: a temporary would stall the loads that copy it, for each of many tensors.
  void add_unpacking(const Tensor& target, const Tensor& source, bool is_partial) {
    Unpacking& step = unpackings.emplace_back();
    step.target = target;
    step.source = source.data;
    step.source_device = source.location.device;
    step.is_partial = is_partial;
  }

  static Remainder& take(Communicator& communicator) {
    Remainder& remainder = pool().take();
    remainder.communicator_ = &communicator;
    return remainder;
  }

  // Collectives end in order, so the earlier ones have ended too.
  void follow(Request& last) noexcept override {
    try {
      if (!last.failure) unpack();
    } catch (...) {
      last.failure = current_failure();
    }
    give_back();
  }

  void give_back() {
    const bool settled = communicator_->context().settled();
    for (Request* request : requests) communicator_->discard(*request);
    for (ScratchPool::Allocation* block : buffers) {
      settled ? ScratchPool::give_back(*block) : ScratchPool::abandon(*block);
    }
    requests.clear();
    buffers.clear();
    unpackings.clear();
    pool().give_back(*this);
  }

  std::vector<Request*> requests;
  std::vector<ScratchPool::Allocation*> buffers;
  std::vector<Unpacking> unpackings;
  Reduction reduction;  // that turns partials into results
  std::vector<Block> in_blocks, out_blocks;

 private:
  // Never destroyed, so that a call during exit still finds it. The lock guards it.
  static Pool<Remainder>& pool() {
    static auto& kept = *new Pool<Remainder>;
    return kept;
  }

  void unpack() {
    Mover mover(communicator_->gpus());
    for (const Unpacking& step : unpackings) {
      const Tensor source{step.source, step.target.count, step.target.dtype, {step.source_device}};
      if (step.is_partial) {
        mover.convert(reduction, {step.target, Form::result}, {source, Form::partial});
      } else {
        mover.copy(step.target, source);
      }
    }
    mover.drain();
  }

  Communicator* communicator_ = nullptr;
};

Batch::Batch(const Ranks& ranks, uint64_t digest)
    : ranks_(ranks),
      digest_(digest),
      stream_(ranks.stream_wait()),
      mover_(ranks.gpus()),
      remainder_(&Remainder::take(ranks.communicator())) {}

Batch::~Batch() {
  if (remainder_ == nullptr) return;
  if (!remainder_->requests.empty()) {
    ranks_.communicator().end(
        {FERRY_ERR_SYSTEM, join("rank ", ranks_.rank(), " could post only part of a call")});
  }
  remainder_->give_back();
}

Tensor Batch::packing_buffer(const Tensor& near, size_t count, ferry_dtype dtype) {
  Tensor packed{nullptr, count, dtype, {near.location.device}};
  if (count == 0) return packed;
  ScratchPool::Allocation& block =
      ranks_.communicator().scratch().take(packed.location.device, packed.bytes());
  remainder_->buffers.push_back(&block);
  packed.data = block.data;
  return packed;
}

void Batch::unpack(const Tensor& target, const Tensor& source) {
  stream_.before_touching(target);
  remainder_->add_unpacking(target, source, false);
}

void Batch::unpack_result(const Reduction& reduction, const Tensor& target, const Tensor& partial) {
  stream_.before_touching(target);
  remainder_->reduction = reduction;
  remainder_->add_unpacking(target, partial, true);
}

// Tensors in one kind of memory, a whole number of elements apart, are blocks of a buffer that
// starts at the lowest. Any others are packed.
template <typename Move>
Spread Batch::spread(Tensors list, size_t stride, std::vector<Block>& blocks, Move move) {
  const auto entry = [&](size_t rank) -> const Tensor& { return list[rank * stride]; };
  const Tensor* lowest = &entry(0);
  size_t total = 0;
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    const Tensor& tensor = entry(rank);
    if (tensor.count > 0 && (total == 0 || std::less()(tensor.data, lowest->data)))
      lowest = &tensor;
    total += tensor.count;
  }
  const size_t width = element_bytes(lowest->dtype);
  blocks.assign(ranks_.size(), {});
  bool direct = true;
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    const Tensor& tensor = entry(rank);
    if (tensor.count == 0) continue;
    const size_t distance =
        reinterpret_cast<uintptr_t>(tensor.data) - reinterpret_cast<uintptr_t>(lowest->data);
    direct &= tensor.location == lowest->location && distance % width == 0;
    blocks[rank] = {distance / width, tensor.count};
  }
  if (direct) return {lowest->data, blocks};

  const Tensor packed = packing_buffer(*lowest, total, lowest->dtype);
  for (size_t rank = 0, offset = 0; rank < ranks_.size(); offset += blocks[rank++].count) {
    blocks[rank].offset = offset;
    move(entry(rank), packed.part(offset, blocks[rank].count));
  }
  return {packed.data, blocks, true};
}

Spread Batch::spread_input(Tensors list) {
  return spread(list, 1, remainder_->in_blocks,
                [&](const Tensor& own, const Tensor& packed) { pack(packed, own); });
}

Spread Batch::spread_output(Tensors list, size_t stride) {
  return spread(list, stride, remainder_->out_blocks,
                [&](const Tensor& own, const Tensor& packed) { unpack(own, packed); });
}

void Batch::post(const Stage& stage) {
  mover_.drain();
  Communicator& communicator = ranks_.communicator();
  const auto describe = [&](CollectiveArguments& arguments) {
    Call& call = arguments.call;
    call.dtype = stage.dtype;
    call.count = stage.count;
    call.root = stage.root;
    call.in_place = stage.in_place && stage.in != nullptr;
    call.in_blocks = stage.in_blocks;
    call.out_blocks = stage.out_blocks;
    arguments.reduction = stage.reduction;
    arguments.in.data = stage.in;
    arguments.out.data = stage.out;
    arguments.digest = mix(0, digest_);
    arguments.follows_stream = !skips_stream_;
    // Stages run in order, so only the first on a device has to follow the stream.
    if (stage.location.on_device() &&
        (skips_stream_ || stream_.has_awaited(stage.location) ||
         std::exchange(followed_, stage.location) == stage.location)) {
      arguments.in.location = arguments.out.location = stage.location;
    }
  };

  // A request that has been posted must not be lost for want of room.
  std::vector<Request*>& requests = remainder_->requests;
  if (requests.size() == requests.capacity()) requests.reserve(2 * requests.size() + 1);
  requests.push_back(&communicator.post(communicator.collective(stage.operation, describe)));
}

Request& Batch::close() {
  Request& last = *remainder_->requests.back();
  remainder_->requests.pop_back();
  last.continuation = std::exchange(remainder_, nullptr);
  return last;
}

}  // namespace ferry::training
