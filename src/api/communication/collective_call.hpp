// Turns a C call's arguments into a collective's, checking each as it goes.
#pragma once

#include "api/arguments.hpp"
#include "api/communication/streams.hpp"
#include "api/entry.hpp"

namespace ferry::api {

class CollectiveCall {
 public:
  CollectiveCall(CollectiveArguments& arguments, Communicator& communicator)
      : arguments_(arguments), communicator_(communicator) {}

  Context& context() const { return communicator_.context(); }
  Communicator::BlockLists& block_lists() const { return communicator_.block_lists(); }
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
    if (op >= FERRY_FIRST_RUNTIME_VALUE && take_custom_operator(op)) [[unlikely]]
      return;
    Reduction& reduction = arguments_.reduction = checked_reduction(call().dtype, op);
    reduction.divisor = static_cast<int>(std::max<size_t>(contributions, 1));
  }

  // A buffer that the call does not touch must be given as null.
  void set_buffers(const void* in, void* out) {
    arguments_.in.data = static_cast<std::byte*>(const_cast<void*>(in));
    arguments_.out.data = static_cast<std::byte*>(out);
  }

  // After set_op.
  void check_whole_elements(size_t count, const char* name) const {
    const size_t unit = arguments_.call.custom_unit;
    if (unit != 0 && count % unit != 0) [[unlikely]]
      fail(FERRY_ERR_INVALID, name, " is ", count, ", but op's elements have ", unit, " bytes");
  }

 private:
  [[gnu::noinline]] bool take_custom_operator(ferry_op op) {
    const CustomOperator* custom = find_custom_operator(op);
    if (custom == nullptr) return false;
    if (call().dtype != FERRY_BYTE && width() != custom->element_bytes) {
      fail(FERRY_ERR_INVALID, "op's elements have ", custom->element_bytes, " bytes, but those of ",
           dtype_name(call().dtype), " have ", width(), ": pass FERRY_BYTE and a count in bytes");
    }
    call().custom_unit = static_cast<uint32_t>(custom->element_bytes / width());
    arguments_.reduction = {call().dtype, custom_op};
    arguments_.custom = *custom;
    arguments_.digest = mix(0, custom->element_bytes);
    return true;
  }

  CollectiveArguments& arguments_;
  Communicator& communicator_;
};

template <typename Describe>
[[gnu::always_inline]] inline ferry_status collective(const char* function, Operation operation,
                                                      ferry_comm comm, ferry_request* request,
                                                      Describe describe) {
  return posting(function, comm, request, [&](Communicator& communicator) {
    const Collective made = communicator.collective(operation, [&](CollectiveArguments& arguments) {
      CollectiveCall call(arguments, communicator);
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
