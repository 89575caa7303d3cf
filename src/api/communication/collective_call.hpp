// Turns a C call's arguments into a collective's, checking each as it goes.
#pragma once

#include "api/arguments.hpp"
#include "api/communication/streams.hpp"
#include "api/entry.hpp"

namespace ferry::api {

class CollectiveCall {
 public:
  explicit CollectiveCall(CollectiveArguments& arguments) : arguments_(arguments) {}

  Call& call() { return arguments_.call; }
  size_t rank() const { return static_cast<size_t>(arguments_.call.rank); }
  size_t size() const { return static_cast<size_t>(arguments_.call.size); }
  size_t width() const { return element_bytes(arguments_.call.dtype); }

  void set_dtype(ferry_dtype dtype) {
    checked_width(dtype);
    call().dtype = dtype;
  }

  // Returns whether this rank is the root.
  bool set_root(int root) {
    check_rank(root, call().size, "root");
    call().root = root;
    return root == call().rank;
  }

  // `contributions` is how many inputs go into this rank's result.
  [[gnu::always_inline]] void set_op(ferry_op op, size_t contributions) {
    Reduction& reduction = arguments_.reduction = checked_reduction(call().dtype, op);
    reduction.divisor = static_cast<int>(std::max<size_t>(contributions, 1));
  }

  // A buffer that the call does not touch must be given as null.
  void set_buffers(const void* in, void* out) {
    arguments_.in.data = static_cast<std::byte*>(const_cast<void*>(in));
    arguments_.out.data = static_cast<std::byte*>(out);
  }

 private:
  CollectiveArguments& arguments_;
};

template <typename Describe>
ferry_status collective(const char* function, Operation operation, ferry_comm comm,
                        ferry_request* request, Describe describe) {
  return posting(function, comm, request, [&](Communicator& communicator) {
    const Collective made = communicator.collective(operation, [&](CollectiveArguments& arguments) {
      CollectiveCall call(arguments);
      describe(call);
    });
    if (communicator.stream_queue) [[unlikely]]
      return queue_on_stream(communicator, made.arguments, request);
    if (request == nullptr) return communicator.run(made);
    *request = handle_of(communicator.post(made));
  });
}

[[noreturn, gnu::cold]] inline void refuse_overlap() {
  fail(FERRY_ERR_INVALID, "in and out overlap, but not in place: that is in == out or, where one ",
       "buffer is larger, this rank's own block of it");
}

}  // namespace ferry::api
