// The calls of communicators.f90.
#include <ferry/group.h>
#include <ferry/stream.h>

#include "packed_sections.hpp"

namespace ferry::fortran {

FERRY_FORTRAN int ferry_f_rank(const ferry_comm& comm) { return ferry_rank(comm); }

FERRY_FORTRAN int ferry_f_size(const ferry_comm& comm) { return ferry_size(comm); }

FERRY_FORTRAN void ferry_f_comm_split(const ferry_comm& parent, int color, int key,
                                      ferry_comm* child, int* ierr) {
  conclude(ferry_comm_split(parent, color, key, child), ierr);
}

FERRY_FORTRAN void ferry_f_comm_dup(const ferry_comm& parent, ferry_comm* child, int* ierr) {
  conclude(ferry_comm_dup(parent, child), ierr);
}

FERRY_FORTRAN void ferry_f_comm_create_on_stream(const ferry_comm& parent, void* cuda_stream,
                                                 ferry_comm* child, int* ierr) {
  conclude(ferry_comm_create_on_stream(parent, cuda_stream, child), ierr);
}

FERRY_FORTRAN void ferry_f_comm_create_group(const ferry_comm& parent, const int* ranks, size_t n,
                                             int tag, ferry_comm* child, int* ierr) {
  conclude(ferry_comm_create_group(parent, ranks, n, tag, child), ierr);
}

FERRY_FORTRAN void ferry_f_comm_subgroup(const ferry_comm& parent, const int* ranks, size_t n,
                                         ferry_comm* child, int* ierr) {
  conclude(ferry_comm_subgroup(parent, ranks, n, child), ierr);
}

FERRY_FORTRAN void ferry_f_comm_split_blocks(const ferry_comm& parent, int block_size,
                                             ferry_comm* child, int* ierr) {
  conclude(ferry_comm_split_blocks(parent, block_size, child), ierr);
}

FERRY_FORTRAN void ferry_f_comm_shrink(const ferry_comm& parent, ferry_comm* child, int* ierr) {
  conclude(ferry_comm_shrink(parent, child), ierr);
}

FERRY_FORTRAN void ferry_f_comm_destroy(ferry_comm& comm, int* ierr) {
  guarded("ferry_comm_destroy", ierr, [&] {
    if (has_section_to_unpack(comm)) {
      refuse("a request on comm has yet to fill its array section: wait for it first");
    }
    ferry_comm destroyed = comm;
    check(destroy(ferry_comm_destroy, comm));
    free_packed_copies_of(destroyed);
  });
}

FERRY_FORTRAN void ferry_f_comm_translate_rank(const ferry_comm& from, int rank,
                                               const ferry_comm& to, int* translated, int* ierr) {
  conclude(ferry_comm_translate_rank(from, rank, to, translated), ierr);
}

FERRY_FORTRAN void ferry_f_comm_set_stream(const ferry_comm& comm, void* cuda_stream, int* ierr) {
  conclude(ferry_comm_set_stream(comm, cuda_stream), ierr);
}

FERRY_FORTRAN void ferry_f_comm_set_name(const ferry_comm& comm, Descriptor name, int* ierr) {
  guarded("ferry_comm_set_name", ierr,
          [&] { check(ferry_comm_set_name(comm, string_of(name).c_str())); });
}

FERRY_FORTRAN void ferry_f_comm_set_timeout(const ferry_comm& comm, double seconds, int* ierr) {
  conclude(ferry_comm_set_timeout(comm, seconds), ierr);
}

FERRY_FORTRAN int ferry_f_comm_status(const ferry_comm& comm) {
  int status = FERRY_OK;
  conclude(ferry_comm_status(comm), &status);
  return status;
}

FERRY_FORTRAN void ferry_f_comm_abort(const ferry_comm& comm, Descriptor reason, int* ierr) {
  guarded("ferry_comm_abort", ierr, [&] {
    check(ferry_comm_abort(comm, reason != nullptr ? string_of(reason).c_str() : nullptr));
  });
}

FERRY_FORTRAN void ferry_f_monitored_barrier(const ferry_comm& comm, const double* seconds,
                                             int* ierr) {
  conclude(ferry_monitored_barrier(comm, value_or(seconds, 0.0)), ierr);
}

}  // namespace ferry::fortran
