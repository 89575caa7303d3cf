// Collectives whose blocks are all the same size.
#include "api/communication/collective_call.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

// How many blocks of `count` elements a buffer holds on this rank.
enum class Holds : uint8_t { none, one, all };

[[gnu::always_inline]] inline void set_data(CollectiveCall& c, const void* in, Holds in_holds,
                                            void* out, Holds out_holds, size_t count) {
  const size_t block = checked_bytes(count, c.width(), "count");
  // Checked on every rank alike, although some hold only one block.
  const bool spread = c.call().operation != Operation::reduce && in_holds != out_holds;
  const size_t whole = spread || in_holds == Holds::all
                           ? checked_bytes(count, c.width() * c.size(), "count")
                           : block;
  const auto bytes = [&](Holds holds) {
    return holds == Holds::all ? whole : holds == Holds::one ? block : 0;
  };
  const size_t in_bytes = bytes(in_holds);
  const size_t out_bytes = bytes(out_holds);
  check_buffer(in, in_bytes, "in");
  check_buffer(out, out_bytes, "out");
  c.call().count = count;
  c.set_buffers(in_bytes > 0 ? in : nullptr, out_bytes > 0 ? out : nullptr);

  const auto from = reinterpret_cast<uintptr_t>(in);
  const auto to = reinterpret_cast<uintptr_t>(out);
  if (in_bytes == 0 || out_bytes == 0 || from >= to + out_bytes || to >= from + in_bytes) return;
  const auto own_block = [&](Holds holds) { return holds == Holds::all ? c.rank() * block : 0; };
  if (from + own_block(in_holds) != to + own_block(out_holds)) refuse_overlap();
  c.call().in_place = true;
}

// `contributions` gives how many inputs go into this rank's result.
template <typename Contributions>
ferry_status reduction(const char* function, Operation operation, ferry_comm comm, const void* in,
                       Holds in_holds, void* out, size_t count, ferry_dtype dtype, ferry_op op,
                       ferry_request* request, Contributions contributions) {
  return collective(function, operation, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    c.set_op(op, contributions(c));
    c.check_whole_elements(count, "count");
    set_data(c, in, in_holds, out, Holds::one, count);
  });
}

}  // namespace

ferry_status ferry_barrier(ferry_comm comm, ferry_request* request) {
  return collective(__func__, Operation::barrier, comm, request, [](CollectiveCall&) {});
}

ferry_status ferry_monitored_barrier(ferry_comm comm, double seconds) {
  return posting(__func__, comm, nullptr, [&](Communicator& communicator) {
    refuse_stream_communicator(communicator);
    const Shield shield;
    const struct Restore {
      Duration usual = Channel::thread_timeout;
      ~Restore() { Channel::thread_timeout = usual; }
    } restore;
    if (seconds != 0) Channel::thread_timeout = checked_timeout(seconds);
    communicator.run(communicator.collective(Operation::barrier, [](CollectiveArguments&) {}));
  });
}

ferry_status ferry_broadcast(ferry_comm comm, void* buffer, size_t count, ferry_dtype dtype,
                             int root, ferry_request* request) {
  return collective(__func__, Operation::broadcast, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    c.set_root(root);
    check_buffer(buffer, checked_bytes(count, c.width(), "count"), "buffer");
    set_data(c, buffer, Holds::one, buffer, Holds::one, count);
  });
}

ferry_status ferry_scatter(ferry_comm comm, const void* in, void* out, size_t count,
                           ferry_dtype dtype, int root, ferry_request* request) {
  return collective(__func__, Operation::scatter, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    set_data(c, in, c.set_root(root) ? Holds::all : Holds::none, out, Holds::one, count);
  });
}

ferry_status ferry_gather(ferry_comm comm, const void* in, void* out, size_t count,
                          ferry_dtype dtype, int root, ferry_request* request) {
  return collective(__func__, Operation::gather, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    set_data(c, in, Holds::one, out, c.set_root(root) ? Holds::all : Holds::none, count);
  });
}

ferry_status ferry_all_gather(ferry_comm comm, const void* in, void* out, size_t count,
                              ferry_dtype dtype, ferry_request* request) {
  return collective(__func__, Operation::all_gather, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    set_data(c, in, Holds::one, out, Holds::all, count);
  });
}

ferry_status ferry_all_to_all(ferry_comm comm, const void* in, void* out, size_t count,
                              ferry_dtype dtype, ferry_request* request) {
  return collective(__func__, Operation::all_to_all, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    set_data(c, in, Holds::all, out, Holds::all, count);
  });
}

ferry_status ferry_reduce(ferry_comm comm, const void* in, void* out, size_t count,
                          ferry_dtype dtype, ferry_op op, int root, ferry_request* request) {
  return collective(__func__, Operation::reduce, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    c.set_op(op, c.size());
    c.check_whole_elements(count, "count");
    set_data(c, in, Holds::one, out, c.set_root(root) ? Holds::one : Holds::none, count);
  });
}

ferry_status ferry_all_reduce(ferry_comm comm, const void* in, void* out, size_t count,
                              ferry_dtype dtype, ferry_op op, ferry_request* request) {
  return reduction(__func__, Operation::all_reduce, comm, in, Holds::one, out, count, dtype, op,
                   request, [](const CollectiveCall& c) { return c.size(); });
}

ferry_status ferry_reduce_scatter(ferry_comm comm, const void* in, void* out, size_t count,
                                  ferry_dtype dtype, ferry_op op, ferry_request* request) {
  return reduction(__func__, Operation::reduce_scatter, comm, in, Holds::all, out, count, dtype, op,
                   request, [](const CollectiveCall& c) { return c.size(); });
}

ferry_status ferry_scan(ferry_comm comm, const void* in, void* out, size_t count, ferry_dtype dtype,
                        ferry_op op, ferry_request* request) {
  return reduction(__func__, Operation::scan, comm, in, Holds::one, out, count, dtype, op, request,
                   [](const CollectiveCall& c) { return c.rank() + 1; });
}

ferry_status ferry_exscan(ferry_comm comm, const void* in, void* out, size_t count,
                          ferry_dtype dtype, ferry_op op, ferry_request* request) {
  return reduction(__func__, Operation::exscan, comm, in, Holds::one, out, count, dtype, op,
                   request, [](const CollectiveCall& c) { return c.rank(); });
}
