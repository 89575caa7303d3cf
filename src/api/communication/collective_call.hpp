// Builds a collective from a C call's arguments, checking each as it goes.
#pragma once

#include "api/arguments.hpp"
#include "api/entry.hpp"

namespace ferry::api {

class CollectiveCall {
 public:
  CollectiveCall(Communicator& communicator, Operation operation) : communicator_(communicator) {
    collective_.call = communicator.call(operation);
    collective_.signature.operation = operation;
  }

  Call& call() { return collective_.call; }
  Signature& signature() { return collective_.signature; }
  size_t rank() const { return static_cast<size_t>(collective_.call.rank); }
  size_t size() const { return static_cast<size_t>(collective_.call.size); }
  size_t width() const { return element_bytes(collective_.call.dtype); }

  void set_dtype(ferry_dtype dtype) {
    checked_width(dtype);
    call().dtype = dtype;
    signature().dtype = static_cast<uint8_t>(dtype);
  }

  // Returns whether this rank is the root.
  bool set_root(int root) {
    check_rank(root, call().size, "root");
    call().root = signature().root = root;
    return root == call().rank;
  }

  // `contributions` is how many inputs go into this rank's result.
  [[gnu::always_inline]] void set_op(ferry_op op, size_t contributions) {
    Reduction& reduction = collective_.reduction = checked_reduction(call().dtype, op);
    reduction.divisor = static_cast<int>(std::max<size_t>(contributions, 1));
    signature().op = static_cast<uint8_t>(reduction.op);
    if (reduction.op == scaled_sum) add_to_digest(std::bit_cast<uint64_t>(reduction.scale));
  }

  void add_to_digest(uint64_t value) {
    signature().digest =
        static_cast<uint32_t>(mix(uint64_t{signature().digest} << 32, mix(0, value)));
  }

  // A buffer that the call does not touch must be given as null.
  void set_buffers(const void* in, void* out) {
    collective_.in.data = static_cast<std::byte*>(const_cast<void*>(in));
    collective_.out.data = static_cast<std::byte*>(out);
  }

  void submit(ferry_request* request) {
    if (request == nullptr) return communicator_.run(collective_);
    *request = handle_of(communicator_.post(collective_));
  }

 private:
  Communicator& communicator_;
  Collective collective_;
};

template <typename Describe>
ferry_status collective(const char* function, Operation operation, ferry_comm comm,
                        ferry_request* request, Describe describe) {
  return posting(function, comm, request, [&](Communicator& communicator) {
    CollectiveCall call(communicator, operation);
    describe(call);
    call.submit(request);
  });
}

[[noreturn, gnu::cold]] inline void refuse_overlap() {
  fail(FERRY_ERR_INVALID, "in and out overlap, but not in place: that is in == out or, where one ",
       "buffer is larger, this rank's own block of it");
}

}  // namespace ferry::api
