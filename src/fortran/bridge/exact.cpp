// The calls of exact.f90.
#include <ferry/exact.h>

#include "invocation.hpp"

namespace ferry::fortran {

FERRY_FORTRAN void ferry_f_sum_exact(const ferry_comm& comm, Descriptor terms, Descriptor sums,
                                     ferry_request* request, int* ierr) {
  Invocation{"ferry_sum_exact", comm, request, ierr}.run([&](PackedSections& packing) {
    const Array from = array_of(terms, "terms");
    const Array to = array_of(sums, "sums");
    const size_t each = to.count > 0 ? from.count / to.count : 0;
    if (each * to.count != from.count)
      refuse("terms has ", from.count, " elements, which is no multiple of the ", to.count,
             " of sums");
    return ferry_sum_exact(comm, packing.input(from), each, to.count, from.dtype,
                           static_cast<double*>(packing.output(to)), request);
  });
}

FERRY_FORTRAN void ferry_f_dot_exact(const ferry_comm& comm, Descriptor x, Descriptor y,
                                     double* dot, ferry_request* request, int* ierr) {
  Invocation{"ferry_dot_exact", comm, request, ierr}.run([&](PackedSections& packing) {
    const Array one = array_of(x, "x");
    const Array other = array_of(y, "y");
    if (one.dtype != other.dtype) refuse("x and y differ in type or kind");
    if (one.count != other.count)
      refuse("x has ", one.elements(), " elements, but y has ", other.elements());
    PackedSections packing_of_y(comm);
    return ferry_dot_exact(comm, packing.input(one), packing_of_y.input(other), one.count,
                           one.dtype, dot, request);
  });
}

}  // namespace ferry::fortran
