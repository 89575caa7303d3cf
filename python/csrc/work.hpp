// What an asynchronous call gives PyTorch.
#pragma once

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include <thread>

#include "pending.hpp"

namespace ferry_torch {

using WorkPointer = c10::intrusive_ptr<c10d::Work>;

// For what PyTorch calls with the GIL, and may have to wait for a peer or for a callback.
template <typename Body>
auto without_gil(Body body) {
  std::optional<pybind11::gil_scoped_release> released;
  if (Py_IsInitialized() != 0 && PyGILState_Check() != 0) released.emplace();
  return body();
}

class HostWork final : public c10d::Work {
 public:
  HostWork(int rank, c10d::OpType type, std::shared_ptr<Pending> pending)
      : Work(rank, type), pending_(std::move(pending)) {}
  ~HostWork() override { pending_->let_go(); }

  bool isCompleted() override {
    return without_gil([&] { return pending_->test(); });
  }
  bool isSuccess() const override { return !pending_->failure(); }
  std::exception_ptr exception() const override { return pending_->failure(); }
  Tensors result() override { return pending_->result; }
  FuturePointer getFuture() override {
    return without_gil([&] { return pending_->future(); });
  }

  bool wait(milliseconds timeout) override {
    pending_->wait(timeout);
    return true;
  }

  int sourceRank() const override {
    TORCH_CHECK(!pending_->receipts.empty(), "only a receive has a source rank");
    return pending_->receipts.front().got.source;
  }

 private:
  std::shared_ptr<Pending> pending_;
};

inline c10::Stream current_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

// Its call is on the lane's stream. Waiting orders the current stream after it, and stops the host
// only if it is given a timeout.
class StreamWork final : public c10d::Work {
 public:
  StreamWork(int rank, c10d::OpType type, const char* name, ferry_comm comm, c10::Stream stream,
             Tensors result)
      : Work(rank, type),
        name_(name),
        comm_(comm),
        stream_(stream),
        result_(std::move(result)),
        end_(stream.device_type()) {
    end_.record(stream);
  }

  bool isCompleted() override { return end_.query(); }
  bool isSuccess() const override { return ferry_comm_status(comm_) == FERRY_OK; }
  Tensors result() override { return result_; }
  void synchronize() override { end_.block(current_stream(stream_.device())); }

  bool wait(milliseconds timeout) override {
    synchronize();
    for (const auto deadline = Clock::now() + timeout; timeout.count() > 0 && !end_.query();) {
      if (Clock::now() > deadline) {
        ferry_comm_abort(comm_, "a wait has timed out");
        C10_THROW_ERROR(DistBackendError,
                        c10::str(name_, " timed out after ", in_seconds(timeout), " s"));
      }
      run_signal_handlers();
      std::this_thread::sleep_for(milliseconds(1));
    }
    // The group may have been destroyed since, which has finished its calls.
    if (ferry_rank(comm_) >= 0) check(ferry_comm_status(comm_), name_);
    return true;
  }

  // It is complete at once, and orders the stream of whoever uses it.
  FuturePointer getFuture() override {
    const c10::StreamGuard guard(stream_);
    auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(),
                                                           std::vector{stream_.device()});
    future->markCompleted(result_);
    return future;
  }

 private:
  const char* name_;
  ferry_comm comm_;
  c10::Stream stream_;
  Tensors result_;
  c10::Event end_;
};

}  // namespace ferry_torch
