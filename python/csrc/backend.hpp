// The interface that PyTorch calls.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "collectives.hpp"
#include "world.hpp"

namespace ferry_torch {

class Backend final : public c10d::Backend {
 public:
  using TensorLists = std::vector<Tensors>;
  using OpType = c10d::OpType;

  // A group that is dropped without a shutdown lasts until Ferry stops, since closing it may wait.
  Backend(std::shared_ptr<Group> group, bool stops_ferry)
      : c10d::Backend(ferry_rank(group->host().comm), ferry_size(group->host().comm)),
        group_(std::move(group)),
        stops_ferry_(stops_ferry) {
    World::instance().add(group_);
    init();
  }

  // NOLINTNEXTLINE(readability-const-return-type): as PyTorch declares it
  const std::string getBackendName() const override { return "ferry"; }
  c10::intrusive_ptr<Options> getBackendOptions() override {
    return c10::make_intrusive<Options>("ferry", group_->timeout());
  }
  void setTimeout(milliseconds timeout) override { group_->set_timeout(timeout); }
  void setSequenceNumberForGroup() override {}
  uint64_t getSequenceNumberForGroup() override { return collectives_; }

  void shutdown() override {
    World::instance().close(group_);
    if (std::exchange(stops_ferry_, false)) World::instance().stop();
  }

  void abort() override {
    group_->abort("its process group was aborted");
    World::instance().close(group_);
  }

  WorkPointer broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    return run(kind_of(OpType::BROADCAST, "broadcast", options), tensors, tensors,
               [&](Call& call) { collectives::broadcast(call, only(tensors), root_of(options)); });
  }

  WorkPointer allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    if (only(tensors).is_sparse()) return allreduce_sparse(tensors, options);
    return run(kind_of(OpType::ALLREDUCE, "all_reduce", options), tensors, tensors,
               [&](Call& call) { collectives::all_reduce(call, tensors[0], options.reduceOp); });
  }

  WorkPointer allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    Call blocking(group_, group_->host(),
                  {OpType::_ALLREDUCE_SPARSE, "sparse_all_reduce", false, options.timeout}, {});
    collectives::all_reduce_sparse(blocking, only(tensors), options.reduceOp);
    blocking.end();
    return run(kind_of(OpType::_ALLREDUCE_SPARSE, "all_reduce", options), {}, tensors,
               [](Call&) {});
  }

  WorkPointer allreduce_coalesced(Tensors& tensors,
                                  const c10d::AllreduceCoalescedOptions& options) override {
    return run(kind_of(OpType::ALLREDUCE_COALESCED, "all_reduce", options), tensors, tensors,
               [&](Call& call) { collectives::all_reduce(call, tensors, options.reduceOp); });
  }

  WorkPointer reduce(Tensors& tensors, const c10d::ReduceOptions& options) override {
    return run(kind_of(OpType::REDUCE, "reduce", options), tensors, tensors, [&](Call& call) {
      collectives::reduce(call, only(tensors), options.reduceOp, root_of(options));
    });
  }

  WorkPointer allgather(TensorLists& outputs, Tensors& inputs,
                        const c10d::AllgatherOptions& options) override {
    return run(kind_of(OpType::ALLGATHER, "all_gather", options), inputs, only(outputs),
               [&](Call& call) { collectives::all_gather(call, outputs[0], only(inputs)); });
  }

  WorkPointer _allgather_base(Tensor& output, Tensor& input,
                              const c10d::AllgatherOptions& options) override {
    return run(kind_of(OpType::_ALLGATHER_BASE, "all_gather", options), input, output,
               [&](Call& call) { collectives::all_gather(call, output, input); });
  }

  // outputs[rank][i] gets that rank's inputs[i].
  WorkPointer allgather_coalesced(TensorLists& outputs, Tensors& inputs,
                                  const c10d::AllgatherOptions& options) override {
    for (const Tensors& list : outputs) check_same_length(list, inputs);
    return run(kind_of(OpType::ALLGATHER_COALESCED, "all_gather", options), inputs, {},
               [&](Call& call) {
                 for (const Tensors& list : outputs) call.add_result(list);
                 Tensors column(outputs.size());
                 for (size_t i = 0; i < inputs.size(); ++i) {
                   for (size_t rank = 0; rank < outputs.size(); ++rank)
                     column[rank] = outputs[rank][i];
                   collectives::all_gather(call, column, inputs[i]);
                 }
               });
  }

  WorkPointer allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::AllgatherOptions& options) override {
    check_same_length(outputs, inputs);
    return run(kind_of(OpType::ALLGATHER_COALESCED, "all_gather", options), inputs, outputs,
               [&](Call& call) {
                 for (size_t i = 0; i < inputs.size(); ++i)
                   collectives::all_gather(call, outputs[i], inputs[i]);
               });
  }

  WorkPointer gather(TensorLists& outputs, Tensors& inputs,
                     const c10d::GatherOptions& options) override {
    const at::TensorList list = outputs.empty() ? at::TensorList() : only(outputs);
    return run(kind_of(OpType::GATHER, "gather", options), inputs, list, [&](Call& call) {
      collectives::gather(call, list, only(inputs), root_of(options));
    });
  }

  WorkPointer scatter(Tensors& outputs, TensorLists& inputs,
                      const c10d::ScatterOptions& options) override {
    const at::TensorList list = inputs.empty() ? at::TensorList() : only(inputs);
    return run(kind_of(OpType::SCATTER, "scatter", options), list, outputs, [&](Call& call) {
      collectives::scatter(call, only(outputs), list, root_of(options));
    });
  }

  WorkPointer reduce_scatter(Tensors& outputs, TensorLists& inputs,
                             const c10d::ReduceScatterOptions& options) override {
    return run(kind_of(OpType::REDUCE_SCATTER, "reduce_scatter", options), only(inputs), outputs,
               [&](Call& call) {
                 collectives::reduce_scatter(call, only(outputs), inputs[0], options.reduceOp);
               });
  }

  WorkPointer _reduce_scatter_base(Tensor& output, Tensor& input,
                                   const c10d::ReduceScatterOptions& options) override {
    return run(
        kind_of(OpType::_REDUCE_SCATTER_BASE, "reduce_scatter", options), input, output,
        [&](Call& call) { collectives::reduce_scatter(call, output, input, options.reduceOp); });
  }

  WorkPointer reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::ReduceScatterOptions& options) override {
    check_same_length(outputs, inputs);
    return run(kind_of(OpType::_REDUCE_SCATTER_BASE, "reduce_scatter", options), inputs, outputs,
               [&](Call& call) {
                 for (size_t i = 0; i < inputs.size(); ++i)
                   collectives::reduce_scatter(call, outputs[i], inputs[i], options.reduceOp);
               });
  }

  WorkPointer alltoall_base(Tensor& output, Tensor& input, std::vector<int64_t>& output_splits,
                            std::vector<int64_t>& input_splits,
                            const c10d::AllToAllOptions& options) override {
    return run(kind_of(OpType::ALLTOALL_BASE, "all_to_all", options), input, output,
               [&](Call& call) {
                 collectives::all_to_all(call, output, input, output_splits, input_splits);
               });
  }

  WorkPointer alltoall(Tensors& outputs, Tensors& inputs,
                       const c10d::AllToAllOptions& options) override {
    return run(kind_of(OpType::ALLTOALL, "all_to_all", options), inputs, outputs,
               [&](Call& call) { collectives::all_to_all(call, outputs, inputs); });
  }

  // As with Gloo, the group's earlier collectives on the CPU have their results once it has ended.
  WorkPointer barrier(const c10d::BarrierOptions& options) override {
    return run(kind_of(OpType::BARRIER, "barrier", options), {}, {}, [](Call& call) {
      call.end_after_earlier_collectives();
      call.post([&](ferry_request* request) { return ferry_barrier(call.comm(), request); });
    });
  }

  void monitoredBarrier(const c10d::BarrierOptions& options, bool /*waitAllRanks*/) override {
    const Interruptible interruptible(group_->host().comm);
    check(ferry_monitored_barrier(group_->host().comm, std::max(in_seconds(options.timeout), 0.0)),
          "monitored_barrier");
  }

  WorkPointer send(Tensors& tensors, int peer, int tag) override {
    return transfer({OpType::SEND, "send"}, FERRY_SEND, tensors, peer, tag);
  }

  WorkPointer recv(Tensors& tensors, int peer, int tag) override {
    return transfer({OpType::RECV, "recv"}, FERRY_RECV, tensors, peer, tag);
  }

  WorkPointer recvAnysource(Tensors& tensors, int tag) override {
    return transfer({OpType::RECVANYSOURCE, "recvAnySource"}, FERRY_RECV, tensors, FERRY_ANY_SOURCE,
                    tag);
  }

  // Only a stream needs it, and in a batch PyTorch holds back other threads' all_reduces too.
  bool supportsCoalescing() const override { return ferry_cuda_is_loaded() != 0; }

  void startCoalescing() override {
    std::thread::id nobody;
    TORCH_CHECK(
        is_coalescing() || batcher_.compare_exchange_strong(nobody, std::this_thread::get_id()),
        "another thread is in a batch on this group");
    batch_ = {};
  }

  WorkPointer endCoalescing() override {
    const Batch batch = std::exchange(batch_, {});
    batcher_ = std::thread::id();
    if (batch.failure) std::rethrow_exception(batch.failure);
    return batch.call ? batch.call->end() : Call(group_, group_->host(), batch_kind, {}).end();
  }

 private:
  static constexpr Call::Kind batch_kind{OpType::COALESCED, "batch", true, {}};

  template <typename Item>
  static Item& only(std::vector<Item>& list) {
    TORCH_CHECK_VALUE(
        list.size() == 1,
        "the back end 'ferry' takes one tensor, or one list, from each rank, but got ",
        list.size());
    return list[0];
  }

  static void check_same_length(const Tensors& outputs, const Tensors& inputs) {
    TORCH_CHECK_VALUE(outputs.size() == inputs.size(),
                      "a coalesced call needs an output for each input");
  }

  template <typename CallOptions>
  Call::Kind kind_of(OpType type, const char* name, const CallOptions& options) {
    ++collectives_;
    return {type, name, options.asyncOp, options.timeout};
  }

  template <typename CallOptions>
  int root_of(const CallOptions& options) const {
    TORCH_CHECK_VALUE(options.rootRank >= 0 && options.rootRank < size_, "the root is ",
                      options.rootRank, ", but the group has ", size_, " ranks");
    return static_cast<int>(options.rootRank);
  }

  template <typename Body>
  WorkPointer run(const Call::Kind& kind, at::TensorList inputs, at::TensorList outputs,
                  Body body) {
    const at::TensorList some = inputs.empty() ? outputs : inputs;
    return run_on(some.empty() ? group_->host() : group_->lane_for(some[0].device()), kind, inputs,
                  outputs, body);
  }

  template <typename Body>
  WorkPointer run_on(const Lane& lane, const Call::Kind& kind, at::TensorList inputs,
                     at::TensorList outputs, Body body) {
    if (!is_coalescing() || (!kind.is_async && !lane.stream)) {
      Call call(group_, lane, kind, inputs);
      call.add_result(outputs);
      call.add(body);
      return call.end();
    }
    return failing_at_end_of_batch([&] {
      if (!batch_.call) batch_.call = std::make_unique<Call>(group_, lane, batch_kind, inputs);
      batch_.call->add_result(outputs);
      batch_.call->add(body);
      return nullptr;
    });
  }

  bool is_coalescing() const { return batcher_ == std::this_thread::get_id(); }

  // PyTorch never ends a batch in which a call has thrown, and then drops every later all_reduce.
  template <typename Post>
  WorkPointer failing_at_end_of_batch(Post post) {
    if (!is_coalescing()) return post();
    try {
      if (!batch_.failure) post();
    } catch (...) {
      batch_.failure = std::current_exception();
    }
    return nullptr;
  }

  WorkPointer transfer(const Call::Kind& kind, ferry_p2p_kind direction, Tensors& tensors, int peer,
                       int tag) {
    return failing_at_end_of_batch([&] {
      const Tensor& tensor = only(tensors);
      TORCH_CHECK_NOT_IMPLEMENTED(
          tensor.is_cpu() || kind.type != OpType::RECVANYSOURCE,
          "recv into a tensor on a GPU needs src, since it is queued before its message is known");
      const bool is_pairs = !tensor.is_cpu() && !is_coalescing();
      const Lane& lane =
          is_pairs ? group_->lane_for(tensor.device(), peer) : group_->lane_for(tensor.device());
      return run_on(lane, kind, tensors, tensors, [&](Call& call) {
        call.transfer(direction, tensor, is_pairs ? int{peer > rank_} : peer, tag);
      });
    });
  }

  struct Batch {
    std::unique_ptr<Call> call;
    std::exception_ptr failure;
  };

  std::shared_ptr<Group> group_;
  bool stops_ferry_;
  std::atomic<uint64_t> collectives_ = 0;
  std::atomic<std::thread::id> batcher_;
  Batch batch_;  // of that thread
};

}  // namespace ferry_torch
