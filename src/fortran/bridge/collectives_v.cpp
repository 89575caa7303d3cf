// The collectives of collectives_v.f90.
#include <numeric>

#include "collective_types.hpp"
#include "invocation.hpp"
#include "per_thread.hpp"

namespace ferry::fortran {
namespace {

// One buffer's counts and offsets, as the C interface takes them.
class Blocks {
 public:
  Blocks(const char* buffer, const char* counts, const char* offsets)
      : buffer_name_(buffer), counts_name_(counts), offsets_name_(offsets) {}

  void read(const Invocation& call, Descriptor counts, Descriptor offsets) {
    const size_t ranks = call.size();
    read_list(Integers(counts, counts_name_), ranks, counts_);
    offsets_.clear();
    if (is_absent(offsets)) return;
    read_list(Integers(offsets, offsets_name_), ranks, offsets_);
  }

  // Returns the array that holds the blocks, and converts the counts and offsets to its dtype.
  Array read(const Invocation& call, Descriptor buffer, Descriptor counts, Descriptor offsets) {
    const Array array = array_of(buffer, buffer_name_);
    read(call, counts, offsets);
    check_within(array.elements());
    change_each([&](size_t elements) { return elements * array.unit; });
    return array;
  }

  template <typename Change>
  void change_each(Change change) {
    for (size_t& count : counts_) count = change(count);
    for (size_t& offset : offsets_) offset = change(offset);
  }

  const size_t* counts() const { return counts_.data(); }
  const size_t* offsets() const { return offsets_.empty() ? nullptr : offsets_.data(); }

  // Blocks of an output cannot overlap, so they fill it if their counts add up to it.
  void* output(PackedSections& packing, const Array& array) const {
    const bool filled = std::reduce(counts_.begin(), counts_.end()) == array.count;
    return filled ? packing.output(array) : packing.partial_output(array);
  }

 private:
  static void read_list(const Integers& list, size_t ranks, std::vector<size_t>& values) {
    list.require_size(ranks, "rank");
    values.resize(ranks);
    for (size_t rank = 0; rank < ranks; ++rank) values[rank] = list.count(rank);
  }

  void check_within(size_t elements) const {
    size_t end = 0;
    for (size_t rank = 0; rank < counts_.size(); ++rank) {
      end = (offsets_.empty() ? end : offsets_[rank]) + counts_[rank];
      if (counts_[rank] == 0 || end <= elements) continue;
      refuse(buffer_name_, " has ", elements, " elements, but the block of rank ", rank,
             " ends at element ", end);
    }
  }

  const char *buffer_name_, *counts_name_, *offsets_name_;
  std::vector<size_t> counts_, offsets_;
};

struct InBlocks : Blocks {
  InBlocks() : Blocks("in", "in_counts", "in_offsets") {}
};

struct OutBlocks : Blocks {
  OutBlocks() : Blocks("out", "out_counts", "out_offsets") {}
};

// Kept between calls. The C interface ignores them where only the root's are used.
thread_local PerThread<InBlocks> in_blocks;
thread_local PerThread<OutBlocks> out_blocks;

}  // namespace

// ---- On arrays ----

FERRY_FORTRAN void ferry_f_scatterv(const ferry_comm& comm, Descriptor in, Descriptor in_counts,
                                    Descriptor out, int root, ferry_request* request,
                                    Descriptor in_offsets, int* ierr) {
  const Invocation call{"ferry_scatterv", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array to = array_of(out, "out");
    const Array from = call.is_root(root) ? in_blocks->read(call, in, in_counts, in_offsets)
                                          : Array{.dtype = to.dtype};
    check_same_type(from, to);
    return ferry_scatterv(comm, packing.input(from), in_blocks->counts(), in_blocks->offsets(),
                          packing.output(to), to.count, to.dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_gatherv(const ferry_comm& comm, Descriptor in, Descriptor out,
                                   Descriptor out_counts, int root, ferry_request* request,
                                   Descriptor out_offsets, int* ierr) {
  const Invocation call{"ferry_gatherv", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = call.is_root(root) ? out_blocks->read(call, out, out_counts, out_offsets)
                                        : Array{.dtype = from.dtype};
    check_same_type(from, to);
    return ferry_gatherv(comm, packing.input(from), from.count, out_blocks->output(packing, to),
                         out_blocks->counts(), out_blocks->offsets(), from.dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_all_gatherv(const ferry_comm& comm, Descriptor in, Descriptor out,
                                       Descriptor out_counts, ferry_request* request,
                                       Descriptor out_offsets, int* ierr) {
  const Invocation call{"ferry_all_gatherv", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = array_of(in, "in");
    const Array to = out_blocks->read(call, out, out_counts, out_offsets);
    check_same_type(from, to);
    return ferry_all_gatherv(comm, packing.input(from), from.count, out_blocks->output(packing, to),
                             out_blocks->counts(), out_blocks->offsets(), from.dtype, request);
  });
}

FERRY_FORTRAN void ferry_f_all_to_allv(const ferry_comm& comm, Descriptor in, Descriptor in_counts,
                                       Descriptor out, Descriptor out_counts,
                                       ferry_request* request, Descriptor in_offsets,
                                       Descriptor out_offsets, int* ierr) {
  const Invocation call{"ferry_all_to_allv", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = in_blocks->read(call, in, in_counts, in_offsets);
    const Array to = out_blocks->read(call, out, out_counts, out_offsets);
    check_same_type(from, to);
    return ferry_all_to_allv(comm, packing.input(from), in_blocks->counts(), in_blocks->offsets(),
                             out_blocks->output(packing, to), out_blocks->counts(),
                             out_blocks->offsets(), from.dtype, request);
  });
}

FERRY_FORTRAN void ferry_f_reduce_scatterv(const ferry_comm& comm, Descriptor in,
                                           Descriptor in_counts, Descriptor out, const ferry_op& op,
                                           ferry_request* request, Descriptor in_offsets,
                                           int* ierr) {
  const Invocation call{"ferry_reduce_scatterv", comm, request, ierr};
  call.run([&](PackedSections& packing) {
    const Array from = in_blocks->read(call, in, in_counts, in_offsets);
    const Array to = array_of(out, "out");
    check_same_type(from, to);
    const Reduction how = reduction_of(in, from, op);
    if (to.unit != from.unit) refuse("in and out have elements of different sizes");
    in_blocks->change_each([&](size_t own) { return how.count(own); });
    return ferry_reduce_scatterv(comm, packing.input(from), in_blocks->counts(),
                                 in_blocks->offsets(), packing.output(to), how.count(to.count),
                                 how.dtype, how.op, request);
  });
}

// ---- On arrays, without a request ----

FERRY_FORTRAN void ferry_f_scatterv_blocking(const ferry_comm& comm, Descriptor in,
                                             Descriptor in_counts, Descriptor out, int root,
                                             Descriptor in_offsets, int* ierr) {
  ferry_f_scatterv(comm, in, in_counts, out, root, nullptr, in_offsets, ierr);
}

FERRY_FORTRAN void ferry_f_gatherv_blocking(const ferry_comm& comm, Descriptor in, Descriptor out,
                                            Descriptor out_counts, int root, Descriptor out_offsets,
                                            int* ierr) {
  ferry_f_gatherv(comm, in, out, out_counts, root, nullptr, out_offsets, ierr);
}

FERRY_FORTRAN void ferry_f_all_gatherv_blocking(const ferry_comm& comm, Descriptor in,
                                                Descriptor out, Descriptor out_counts,
                                                Descriptor out_offsets, int* ierr) {
  ferry_f_all_gatherv(comm, in, out, out_counts, nullptr, out_offsets, ierr);
}

FERRY_FORTRAN void ferry_f_all_to_allv_blocking(const ferry_comm& comm, Descriptor in,
                                                Descriptor in_counts, Descriptor out,
                                                Descriptor out_counts, Descriptor in_offsets,
                                                Descriptor out_offsets, int* ierr) {
  ferry_f_all_to_allv(comm, in, in_counts, out, out_counts, nullptr, in_offsets, out_offsets, ierr);
}

FERRY_FORTRAN void ferry_f_reduce_scatterv_blocking(const ferry_comm& comm, Descriptor in,
                                                    Descriptor in_counts, Descriptor out,
                                                    const ferry_op& op, Descriptor in_offsets,
                                                    int* ierr) {
  ferry_f_reduce_scatterv(comm, in, in_counts, out, op, nullptr, in_offsets, ierr);
}

// ---- On addresses ----

FERRY_FORTRAN void ferry_f_scatterv_at(const ferry_comm& comm, const void* in, Descriptor in_counts,
                                       void* out, Descriptor out_count, const ferry_dtype& dtype,
                                       int root, ferry_request* request, Descriptor in_offsets,
                                       int* ierr) {
  const Invocation call{"ferry_scatterv", comm, request, ierr};
  call.run([&](PackedSections&) {
    if (call.is_root(root)) in_blocks->read(call, in_counts, in_offsets);
    return ferry_scatterv(comm, in, in_blocks->counts(), in_blocks->offsets(), out,
                          count_of(out_count, "out_count"), dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_gatherv_at(const ferry_comm& comm, const void* in, Descriptor in_count,
                                      void* out, Descriptor out_counts, const ferry_dtype& dtype,
                                      int root, ferry_request* request, Descriptor out_offsets,
                                      int* ierr) {
  const Invocation call{"ferry_gatherv", comm, request, ierr};
  call.run([&](PackedSections&) {
    if (call.is_root(root)) out_blocks->read(call, out_counts, out_offsets);
    return ferry_gatherv(comm, in, count_of(in_count, "in_count"), out, out_blocks->counts(),
                         out_blocks->offsets(), dtype, root, request);
  });
}

FERRY_FORTRAN void ferry_f_all_gatherv_at(const ferry_comm& comm, const void* in,
                                          Descriptor in_count, void* out, Descriptor out_counts,
                                          const ferry_dtype& dtype, ferry_request* request,
                                          Descriptor out_offsets, int* ierr) {
  const Invocation call{"ferry_all_gatherv", comm, request, ierr};
  call.run([&](PackedSections&) {
    out_blocks->read(call, out_counts, out_offsets);
    return ferry_all_gatherv(comm, in, count_of(in_count, "in_count"), out, out_blocks->counts(),
                             out_blocks->offsets(), dtype, request);
  });
}

FERRY_FORTRAN void ferry_f_all_to_allv_at(const ferry_comm& comm, const void* in,
                                          Descriptor in_counts, void* out, Descriptor out_counts,
                                          const ferry_dtype& dtype, ferry_request* request,
                                          Descriptor in_offsets, Descriptor out_offsets,
                                          int* ierr) {
  const Invocation call{"ferry_all_to_allv", comm, request, ierr};
  call.run([&](PackedSections&) {
    in_blocks->read(call, in_counts, in_offsets);
    out_blocks->read(call, out_counts, out_offsets);
    return ferry_all_to_allv(comm, in, in_blocks->counts(), in_blocks->offsets(), out,
                             out_blocks->counts(), out_blocks->offsets(), dtype, request);
  });
}

FERRY_FORTRAN void ferry_f_reduce_scatterv_at(const ferry_comm& comm, const void* in,
                                              Descriptor in_counts, void* out, Descriptor out_count,
                                              const ferry_dtype& dtype, const ferry_op& op,
                                              ferry_request* request, Descriptor in_offsets,
                                              int* ierr) {
  const Invocation call{"ferry_reduce_scatterv", comm, request, ierr};
  call.run([&](PackedSections&) {
    in_blocks->read(call, in_counts, in_offsets);
    return ferry_reduce_scatterv(comm, in, in_blocks->counts(), in_blocks->offsets(), out,
                                 count_of(out_count, "out_count"), dtype, op, request);
  });
}

}  // namespace ferry::fortran
