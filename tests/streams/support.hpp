// Streams and graphs, as an application uses them.
//
// $TEST_ROUTE says what must move the bytes: nccl or staged. All ranks use the first GPU, so NCCL
// needs them to start through as-own-host.
#pragma once

#include <dlfcn.h>
#include <ferry/stream.h>

#include <atomic>
#include <functional>
#include <thread>

#include "../card/support.hpp"
#include "../nccl/counters.hpp"
#include "../ranks/support/harness.hpp"
#include "../standin/counters.hpp"

namespace ranks {

using card::address;
using card::check;

inline std::string test_route() {
  const char* const route = std::getenv("TEST_ROUTE");
  return route != nullptr ? route : "staged";
}

inline bool uses_nccl() { return test_route() == "nccl"; }

// Both are null with the real libraries.
inline StandinCounters* driver_counters() {
  return static_cast<StandinCounters*>(dlsym(RTLD_DEFAULT, "standin_counters"));
}
inline NcclCounters* nccl_counters() {
  void* const library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD);
  return library != nullptr ? static_cast<NcclCounters*>(dlsym(library, "nccl_counters")) : nullptr;
}

inline Bytes spoiled(size_t bytes) {
  Bytes ones(bytes, 0xff);
  return ones;
}

class Stream {
 public:
  Stream() {
    card::use_first_gpu();
    handle_ = card::make_stream();
  }
  ~Stream() {
    if (handle_ != nullptr) cuStreamDestroy(handle_);
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  operator CUstream() const { return handle_; }

  // Collective.
  ferry_comm make_comm(ferry_comm parent) const {
    ferry_comm comm = nullptr;
    if (ferry_comm_create_on_stream(parent, handle_, &comm) != FERRY_OK)
      throw std::runtime_error(ferry_last_error());
    return comm;
  }
  void forget() { handle_ = nullptr; }  // after a device reset
  void synchronize() const { check(cuStreamSynchronize(handle_)); }
  void copy(const Buffer& to, const Buffer& from) const {
    check(cuMemcpyDtoDAsync(address(to.data()), address(from.data()), from.size(), handle_));
  }
  // Waits for it.
  void write(const Buffer& to, const Bytes& contents) const {
    check(cuMemcpyHtoDAsync(address(to.data()), contents.data(), contents.size(), handle_));
    synchronize();
  }

 private:
  CUstream handle_ = nullptr;
};

// Stops a stream where it is, as a long kernel would.
class Hold {
 public:
  explicit Hold(CUstream stream) {
    const auto wait = [](void* given) {
      const std::unique_ptr<Flag> released(static_cast<Flag*>(given));
      while (!**released) std::this_thread::sleep_for(std::chrono::microseconds(200));
    };
    check(cuLaunchHostFunc(stream, wait, new Flag(released_)));
  }
  ~Hold() { *released_ = true; }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;
  Flag released_ = std::make_shared<std::atomic<bool>>(false);
};

// Captured in the strictest mode. Only the executable is kept, as is usual.
class Graph {
 public:
  Graph(CUstream stream, const std::function<void()>& queue_work) : stream_(stream) {
    CUgraph graph = nullptr;
    check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    queue_work();
    check(cuStreamEndCapture(stream, &graph));
    check(cuGraphInstantiateWithFlags(&executable_, graph, 0));
    check(cuGraphDestroy(graph));
  }
  ~Graph() { cuGraphExecDestroy(executable_); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void launch() const { launch_on(stream_); }
  void launch_on(CUstream stream) const { check(cuGraphLaunch(executable_, stream)); }

 private:
  CUstream stream_;
  CUgraphExec executable_ = nullptr;
};

// An int32 all_reduce whose input the test can change between runs.
class Sum {
 public:
  Sum(ferry_comm comm, size_t count)
      : in(values(count, ferry_rank(comm), 0), Memory::device),
        out(blank(4 * count), Memory::device),
        comm_(comm),
        ranks_(ferry_size(comm)),
        count_(count) {}

  ferry_status post(ferry_request* request = nullptr) const {
    return ferry_all_reduce(comm_, in.data(), out.data(), count_, FERRY_INT32, FERRY_SUM, request);
  }
  Bytes input(uint64_t round) const { return values(count_, ferry_rank(comm_), round); }
  void verify(uint64_t round = 0, Where where = {}) const {
    Bytes expected(4 * count_);
    reduction(round).write_result(expected.data(), count_, ranks_);
    out.expect(expected, where);
  }

  const Buffer in, out;

 private:
  static Reduction reduction(uint64_t round) { return {FERRY_INT32, FERRY_SUM, round}; }
  static Bytes values(size_t count, int rank, uint64_t round) {
    Bytes bytes(4 * count);
    reduction(round).write_input(bytes.data(), count, rank);
    return bytes;
  }

  ferry_comm comm_;
  int ranks_;
  size_t count_;
};

inline ferry_p2p byte_message(ferry_p2p_kind kind, const Buffer& buffer, int peer, int tag) {
  return {kind, buffer.data(), buffer.size(), FERRY_BYTE, peer, tag, nullptr, nullptr, {}};
}

}  // namespace ranks
