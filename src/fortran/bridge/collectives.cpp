// The collectives of collectives.f90.
#include "collective_types.hpp"
#include "invocation.hpp"

namespace ferry::fortran {
namespace {

[[noreturn, gnu::cold]] void refuse_sizes(const Array& whole, const char* whole_name, size_t blocks,
                                          const Array& block, const char* block_name) {
  const bool alike = whole.unit == block.unit;
  const size_t unit = alike ? whole.unit : 1;
  const char* units = alike ? " elements" : " bytes";
  if (blocks == 1) {
    refuse(whole_name, " has ", whole.count / unit, units, ", but ", block_name, " has ",
           block.count / unit);
  }
  refuse(whole_name, " has ", whole.count / unit, units, ", but needs ",
         blocks * block.count / unit, ": the size of ", block_name, " for each of ", blocks,
         " ranks");
}

// `whole` must be as large as `blocks` of `block`.
void check_sizes(const Array& whole, const char* whole_name, size_t blocks, const Array& block,
                 const char* block_name) {
  check_same_type(whole, block);
  if (whole.count != blocks * block.count)
    refuse_sizes(whole, whole_name, blocks, block, block_name);
}

// The output of a call in which each of `blocks` inputs has a place.
Array output_for(Descriptor out, size_t blocks, const Array& in) {
  const Array to = array_of(out, "out");
  check_sizes(to, "out", blocks, in, "in");
  return to;
}

using ReduceForAll = decltype(ferry_all_reduce);

// Runs a reduction whose output is as large as its input on every rank.
void reduce_for_all(const Invocation& call, ReduceForAll* reduce, Descriptor in, Descriptor out,
                    ferry_op op) {
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = output_for(out, 1, from);
    const Reduction how = reduction_of(in, from, op);
    return reduce(call.comm, packing.input(from), packing.output(to), how.count(from.count),
                  how.dtype, how.op, call.request);
  });
}

}  // namespace

FERRY_FORTRAN void ferry_f_barrier(const ferry_comm& comm, ferry_request* request, int* ierr) {
  conclude(ferry_barrier(comm, request), ierr);
}

// ---- On arrays ----

FERRY_FORTRAN void ferry_f_broadcast(const ferry_comm& comm, Descriptor buffer, int root,
                                     ferry_request* request, int* ierr) {
  const Invocation call{"ferry_broadcast", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array array = array_of(buffer, "buffer");
    void* data = array.section && call.is_root(root) ? packing.input(array) : packing.output(array);
    return ferry_broadcast(comm, data, array.count, array.dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_scatter(const ferry_comm& comm, Descriptor in, Descriptor out, int root,
                                   ferry_request* request, int* ierr) {
  const Invocation call{"ferry_scatter", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array to = array_of(out, "out");
    Array from;
    if (call.is_root(root)) {
      from = array_of(in, "in");
      check_sizes(from, "in", call.size(), to, "out");
    }
    return ferry_scatter(comm, packing.input(from), packing.output(to), to.count, to.dtype, root,
                         request);
  });
}

FERRY_FORTRAN void ferry_f_gather(const ferry_comm& comm, Descriptor in, Descriptor out, int root,
                                  ferry_request* request, int* ierr) {
  const Invocation call{"ferry_gather", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = call.is_root(root) ? output_for(out, call.size(), from) : Array{};
    return ferry_gather(comm, packing.input(from), packing.output(to), from.count, from.dtype, root,
                        request);
  });
}

FERRY_FORTRAN void ferry_f_all_gather(const ferry_comm& comm, Descriptor in, Descriptor out,
                                      ferry_request* request, int* ierr) {
  const Invocation call{"ferry_all_gather", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = output_for(out, call.size(), from);
    return ferry_all_gather(comm, packing.input(from), packing.output(to), from.count, from.dtype,
                            request);
  });
}

FERRY_FORTRAN void ferry_f_all_to_all(const ferry_comm& comm, Descriptor in, Descriptor out,
                                      ferry_request* request, int* ierr) {
  const Invocation call{"ferry_all_to_all", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = output_for(out, 1, from);
    const size_t ranks = call.size();
    if (from.elements() % ranks != 0) {
      refuse("in has ", from.elements(), " elements, which ", ranks, " ranks cannot share evenly");
    }
    return ferry_all_to_all(comm, packing.input(from), packing.output(to), from.count / ranks,
                            from.dtype, request);
  });
}

FERRY_FORTRAN void ferry_f_reduce(const ferry_comm& comm, Descriptor in, Descriptor out,
                                  const ferry_op& op, int root, ferry_request* request, int* ierr) {
  const Invocation call{"ferry_reduce", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = call.is_root(root) ? output_for(out, 1, from) : Array{};
    const Reduction how = reduction_of(in, from, op);
    return ferry_reduce(comm, packing.input(from), packing.output(to), how.count(from.count),
                        how.dtype, how.op, root, request);
  });
}

FERRY_FORTRAN void ferry_f_all_reduce(const ferry_comm& comm, Descriptor in, Descriptor out,
                                      const ferry_op& op, ferry_request* request, int* ierr) {
  reduce_for_all({"ferry_all_reduce", comm, request, ierr}, ferry_all_reduce, in, out, op);
}

FERRY_FORTRAN void ferry_f_reduce_scatter(const ferry_comm& comm, Descriptor in, Descriptor out,
                                          const ferry_op& op, ferry_request* request, int* ierr) {
  const Invocation call{"ferry_reduce_scatter", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = array_of(out, "out");
    check_sizes(from, "in", call.size(), to, "out");
    const Reduction how = reduction_of(in, from, op);
    return ferry_reduce_scatter(comm, packing.input(from), packing.output(to), how.count(to.count),
                                how.dtype, how.op, request);
  });
}

FERRY_FORTRAN void ferry_f_scan(const ferry_comm& comm, Descriptor in, Descriptor out,
                                const ferry_op& op, ferry_request* request, int* ierr) {
  reduce_for_all({"ferry_scan", comm, request, ierr}, ferry_scan, in, out, op);
}

FERRY_FORTRAN void ferry_f_exscan(const ferry_comm& comm, Descriptor in, Descriptor out,
                                  const ferry_op& op, ferry_request* request, int* ierr) {
  reduce_for_all({"ferry_exscan", comm, request, ierr}, ferry_exscan, in, out, op);
}

// ---- On arrays, without a request ----

FERRY_FORTRAN void ferry_f_broadcast_blocking(const ferry_comm& comm, Descriptor buffer, int root,
                                              int* ierr) {
  ferry_f_broadcast(comm, buffer, root, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_scatter_blocking(const ferry_comm& comm, Descriptor in, Descriptor out,
                                            int root, int* ierr) {
  ferry_f_scatter(comm, in, out, root, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_gather_blocking(const ferry_comm& comm, Descriptor in, Descriptor out,
                                           int root, int* ierr) {
  ferry_f_gather(comm, in, out, root, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_all_gather_blocking(const ferry_comm& comm, Descriptor in,
                                               Descriptor out, int* ierr) {
  ferry_f_all_gather(comm, in, out, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_all_to_all_blocking(const ferry_comm& comm, Descriptor in,
                                               Descriptor out, int* ierr) {
  ferry_f_all_to_all(comm, in, out, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_reduce_blocking(const ferry_comm& comm, Descriptor in, Descriptor out,
                                           const ferry_op& op, int root, int* ierr) {
  ferry_f_reduce(comm, in, out, op, root, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_all_reduce_blocking(const ferry_comm& comm, Descriptor in,
                                               Descriptor out, const ferry_op& op, int* ierr) {
  ferry_f_all_reduce(comm, in, out, op, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_reduce_scatter_blocking(const ferry_comm& comm, Descriptor in,
                                                   Descriptor out, const ferry_op& op, int* ierr) {
  ferry_f_reduce_scatter(comm, in, out, op, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_scan_blocking(const ferry_comm& comm, Descriptor in, Descriptor out,
                                         const ferry_op& op, int* ierr) {
  ferry_f_scan(comm, in, out, op, nullptr, ierr);
}

FERRY_FORTRAN void ferry_f_exscan_blocking(const ferry_comm& comm, Descriptor in, Descriptor out,
                                           const ferry_op& op, int* ierr) {
  ferry_f_exscan(comm, in, out, op, nullptr, ierr);
}

// ---- On addresses ----

FERRY_FORTRAN void ferry_f_broadcast_at(const ferry_comm& comm, void* buffer, Descriptor count,
                                        const ferry_dtype& dtype, int root, ferry_request* request,
                                        int* ierr) {
  Invocation{"ferry_broadcast", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_broadcast(comm, buffer, count_of(count, "count"), dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_scatter_at(const ferry_comm& comm, const void* in, void* out,
                                      Descriptor count, const ferry_dtype& dtype, int root,
                                      ferry_request* request, int* ierr) {
  Invocation{"ferry_scatter", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_scatter(comm, in, out, count_of(count, "count"), dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_gather_at(const ferry_comm& comm, const void* in, void* out,
                                     Descriptor count, const ferry_dtype& dtype, int root,
                                     ferry_request* request, int* ierr) {
  Invocation{"ferry_gather", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_gather(comm, in, out, count_of(count, "count"), dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_all_gather_at(const ferry_comm& comm, const void* in, void* out,
                                         Descriptor count, const ferry_dtype& dtype,
                                         ferry_request* request, int* ierr) {
  Invocation{"ferry_all_gather", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_all_gather(comm, in, out, count_of(count, "count"), dtype, request);
  });
}

FERRY_FORTRAN void ferry_f_all_to_all_at(const ferry_comm& comm, const void* in, void* out,
                                         Descriptor count, const ferry_dtype& dtype,
                                         ferry_request* request, int* ierr) {
  Invocation{"ferry_all_to_all", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_all_to_all(comm, in, out, count_of(count, "count"), dtype, request);
  });
}

FERRY_FORTRAN void ferry_f_reduce_at(const ferry_comm& comm, const void* in, void* out,
                                     Descriptor count, const ferry_dtype& dtype, const ferry_op& op,
                                     int root, ferry_request* request, int* ierr) {
  Invocation{"ferry_reduce", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_reduce(comm, in, out, count_of(count, "count"), dtype, op, root, request);
  });
}

FERRY_FORTRAN void ferry_f_all_reduce_at(const ferry_comm& comm, const void* in, void* out,
                                         Descriptor count, const ferry_dtype& dtype,
                                         const ferry_op& op, ferry_request* request, int* ierr) {
  Invocation{"ferry_all_reduce", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_all_reduce(comm, in, out, count_of(count, "count"), dtype, op, request);
  });
}

FERRY_FORTRAN void ferry_f_reduce_scatter_at(const ferry_comm& comm, const void* in, void* out,
                                             Descriptor count, const ferry_dtype& dtype,
                                             const ferry_op& op, ferry_request* request,
                                             int* ierr) {
  Invocation{"ferry_reduce_scatter", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_reduce_scatter(comm, in, out, count_of(count, "count"), dtype, op, request);
  });
}

FERRY_FORTRAN void ferry_f_scan_at(const ferry_comm& comm, const void* in, void* out,
                                   Descriptor count, const ferry_dtype& dtype, const ferry_op& op,
                                   ferry_request* request, int* ierr) {
  Invocation{"ferry_scan", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_scan(comm, in, out, count_of(count, "count"), dtype, op, request);
  });
}

FERRY_FORTRAN void ferry_f_exscan_at(const ferry_comm& comm, const void* in, void* out,
                                     Descriptor count, const ferry_dtype& dtype, const ferry_op& op,
                                     ferry_request* request, int* ierr) {
  Invocation{"ferry_exscan", comm, request, ierr}.run([&](PackedSections&) {
    return ferry_exscan(comm, in, out, count_of(count, "count"), dtype, op, request);
  });
}

}  // namespace ferry::fortran
