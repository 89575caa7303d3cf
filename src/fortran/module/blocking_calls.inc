! The calls that are done with their buffers on return, for the type that blocking.f90 gives those.
private
public :: ferry_broadcast, ferry_scatter, ferry_gather, ferry_all_gather, ferry_all_to_all
public :: ferry_reduce, ferry_all_reduce, ferry_reduce_scatter, ferry_scan, ferry_exscan
public :: ferry_scatterv, ferry_gatherv, ferry_all_gatherv, ferry_all_to_allv
public :: ferry_reduce_scatterv, ferry_send, ferry_recv, ferry_isend, ferry_irecv

interface ferry_broadcast
  module procedure broadcast
end interface

interface ferry_scatter
  module procedure scatter
end interface

interface ferry_gather
  module procedure gather
end interface

interface ferry_all_gather
  module procedure all_gather
end interface

interface ferry_all_to_all
  module procedure all_to_all
end interface

interface ferry_reduce
  module procedure reduce
end interface

interface ferry_all_reduce
  module procedure all_reduce
end interface

interface ferry_reduce_scatter
  module procedure reduce_scatter
end interface

interface ferry_scan
  module procedure inclusive_scan
end interface

interface ferry_exscan
  module procedure exscan
end interface

interface ferry_scatterv
  module procedure scatterv
end interface

interface ferry_gatherv
  module procedure gatherv
end interface

interface ferry_all_gatherv
  module procedure all_gatherv
end interface

interface ferry_all_to_allv
  module procedure all_to_allv
end interface

interface ferry_reduce_scatterv
  module procedure reduce_scatterv
end interface

interface ferry_send
  module procedure send
end interface

interface ferry_recv
  module procedure recv
end interface

! Without a request these two block.
interface ferry_isend
  module procedure send
end interface

interface ferry_irecv
  module procedure recv
end interface

contains

subroutine broadcast(comm, buffer, root, ierr)
  type(ferry_comm), intent(in) :: comm
  intent(inout) :: buffer
  asynchronous :: buffer
  target :: buffer(..)
  integer(c_int), value :: root
  integer(c_int), intent(out), optional :: ierr
  call c_broadcast(comm, buffer, root, ierr)
end subroutine

subroutine scatter(comm, in, out, root, ierr)
  include 'in_out.inc'
  integer(c_int), value :: root
  optional :: in
  call c_scatter(comm, in, out, root, ierr)
end subroutine

subroutine gather(comm, in, out, root, ierr)
  include 'in_out.inc'
  integer(c_int), value :: root
  optional :: out
  call c_gather(comm, in, out, root, ierr)
end subroutine

subroutine all_gather(comm, in, out, ierr)
  include 'in_out.inc'
  call c_all_gather(comm, in, out, ierr)
end subroutine

subroutine all_to_all(comm, in, out, ierr)
  include 'in_out.inc'
  call c_all_to_all(comm, in, out, ierr)
end subroutine

subroutine reduce(comm, in, out, op, root, ierr)
  include 'in_out.inc'
  type(ferry_op), intent(in) :: op
  integer(c_int), value :: root
  optional :: out
  call c_reduce(comm, in, out, op, root, ierr)
end subroutine

subroutine all_reduce(comm, in, out, op, ierr)
  include 'in_out.inc'
  type(ferry_op), intent(in) :: op
  call c_all_reduce(comm, in, out, op, ierr)
end subroutine

subroutine reduce_scatter(comm, in, out, op, ierr)
  include 'in_out.inc'
  type(ferry_op), intent(in) :: op
  call c_reduce_scatter(comm, in, out, op, ierr)
end subroutine

subroutine inclusive_scan(comm, in, out, op, ierr)
  include 'in_out.inc'
  type(ferry_op), intent(in) :: op
  call c_scan(comm, in, out, op, ierr)
end subroutine

subroutine exscan(comm, in, out, op, ierr)
  include 'in_out.inc'
  type(ferry_op), intent(in) :: op
  call c_exscan(comm, in, out, op, ierr)
end subroutine

subroutine scatterv(comm, in, in_counts, out, root, in_offsets, ierr)
  include 'in_out.inc'
  type(*), intent(in) :: in_counts(:), in_offsets(:)
  integer(c_int), value :: root
  optional :: in, in_counts, in_offsets
  call c_scatterv(comm, in, in_counts, out, root, in_offsets, ierr)
end subroutine

subroutine gatherv(comm, in, out, out_counts, root, out_offsets, ierr)
  include 'in_out.inc'
  type(*), intent(in) :: out_counts(:), out_offsets(:)
  integer(c_int), value :: root
  optional :: out, out_counts, out_offsets
  call c_gatherv(comm, in, out, out_counts, root, out_offsets, ierr)
end subroutine

subroutine all_gatherv(comm, in, out, out_counts, out_offsets, ierr)
  include 'in_out.inc'
  type(*), intent(in) :: out_counts(:), out_offsets(:)
  optional :: out_offsets
  call c_all_gatherv(comm, in, out, out_counts, out_offsets, ierr)
end subroutine

subroutine all_to_allv(comm, in, in_counts, out, out_counts, in_offsets, out_offsets, ierr)
  include 'in_out.inc'
  type(*), intent(in) :: in_counts(:), in_offsets(:), out_counts(:), out_offsets(:)
  optional :: in_offsets, out_offsets
  call c_all_to_allv(comm, in, in_counts, out, out_counts, in_offsets, out_offsets, ierr)
end subroutine

subroutine reduce_scatterv(comm, in, in_counts, out, op, in_offsets, ierr)
  include 'in_out.inc'
  type(*), intent(in) :: in_counts(:), in_offsets(:)
  type(ferry_op), intent(in) :: op
  optional :: in_offsets
  call c_reduce_scatterv(comm, in, in_counts, out, op, in_offsets, ierr)
end subroutine

subroutine send(comm, buffer, peer, tag, ierr)
  include 'transfer.inc'
  intent(in) :: buffer
  asynchronous :: buffer
  target :: buffer(..)
  call c_send(comm, buffer, peer, tag, ierr)
end subroutine

subroutine recv(comm, buffer, peer, tag, got, ierr)
  include 'transfer.inc'
  intent(inout) :: buffer
  asynchronous :: buffer
  target :: buffer(..)
  type(ferry_message), intent(inout), asynchronous, target, optional :: got
  call c_recv(comm, buffer, peer, tag, got, ierr)
end subroutine
