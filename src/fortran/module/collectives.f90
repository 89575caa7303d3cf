! Collectives whose blocks are all the same size. Each takes arrays and a request, or addresses;
! blocking.f90 has the form without a request. A count may be of any integer kind. What only the
! root uses is optional, so that the other ranks may leave it unallocated.
module ferry_part_collectives
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_barrier, ferry_broadcast, ferry_scatter, ferry_gather, ferry_all_gather
  public :: ferry_all_to_all, ferry_reduce, ferry_all_reduce, ferry_reduce_scatter
  public :: ferry_scan, ferry_exscan

  interface
    subroutine ferry_barrier(comm, request, ierr) bind(c, name='ferry_f_barrier')
      include 'comm.inc'
      type(ferry_request), intent(out), optional :: request
    end subroutine
  end interface

  interface ferry_broadcast
    subroutine broadcast_posted(comm, buffer, root, request, ierr) bind(c, name='ferry_f_broadcast')
      include 'comm.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
      integer(c_int), value :: root
      type(ferry_request), intent(out) :: request
    end subroutine

    subroutine broadcast_at(comm, buffer, count, dtype, root, request, ierr) &
        bind(c, name='ferry_f_broadcast_at')
      include 'comm.inc'
      type(c_ptr), value :: buffer
      type(*), intent(in) :: count(..)
      type(ferry_dtype), intent(in) :: dtype
      integer(c_int), value :: root
      type(ferry_request), intent(out), optional :: request
    end subroutine
  end interface

  interface ferry_scatter
    subroutine scatter_posted(comm, in, out, root, request, ierr) bind(c, name='ferry_f_scatter')
      include 'posted.inc'
      integer(c_int), value :: root
      optional :: in
    end subroutine

    subroutine scatter_at(comm, in, out, count, dtype, root, request, ierr) &
        bind(c, name='ferry_f_scatter_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
      integer(c_int), value :: root
    end subroutine
  end interface

  interface ferry_gather
    subroutine gather_posted(comm, in, out, root, request, ierr) bind(c, name='ferry_f_gather')
      include 'posted.inc'
      integer(c_int), value :: root
      optional :: out
    end subroutine

    subroutine gather_at(comm, in, out, count, dtype, root, request, ierr) &
        bind(c, name='ferry_f_gather_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
      integer(c_int), value :: root
    end subroutine
  end interface

  interface ferry_all_gather
    subroutine all_gather_posted(comm, in, out, request, ierr) bind(c, name='ferry_f_all_gather')
      include 'posted.inc'
    end subroutine

    subroutine all_gather_at(comm, in, out, count, dtype, request, ierr) &
        bind(c, name='ferry_f_all_gather_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
    end subroutine
  end interface

  interface ferry_all_to_all
    subroutine all_to_all_posted(comm, in, out, request, ierr) bind(c, name='ferry_f_all_to_all')
      include 'posted.inc'
    end subroutine

    subroutine all_to_all_at(comm, in, out, count, dtype, request, ierr) &
        bind(c, name='ferry_f_all_to_all_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
    end subroutine
  end interface

  interface ferry_reduce
    subroutine reduce_posted(comm, in, out, op, root, request, ierr) bind(c, name='ferry_f_reduce')
      include 'posted.inc'
      type(ferry_op), intent(in) :: op
      integer(c_int), value :: root
      optional :: out
    end subroutine

    subroutine reduce_at(comm, in, out, count, dtype, op, root, request, ierr) &
        bind(c, name='ferry_f_reduce_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
      type(ferry_op), intent(in) :: op
      integer(c_int), value :: root
    end subroutine
  end interface

  interface ferry_all_reduce
    subroutine all_reduce_posted(comm, in, out, op, request, ierr) &
        bind(c, name='ferry_f_all_reduce')
      include 'posted.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine all_reduce_at(comm, in, out, count, dtype, op, request, ierr) &
        bind(c, name='ferry_f_all_reduce_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
      type(ferry_op), intent(in) :: op
    end subroutine
  end interface

  interface ferry_reduce_scatter
    subroutine reduce_scatter_posted(comm, in, out, op, request, ierr) &
        bind(c, name='ferry_f_reduce_scatter')
      include 'posted.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine reduce_scatter_at(comm, in, out, count, dtype, op, request, ierr) &
        bind(c, name='ferry_f_reduce_scatter_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
      type(ferry_op), intent(in) :: op
    end subroutine
  end interface

  interface ferry_scan
    subroutine scan_posted(comm, in, out, op, request, ierr) bind(c, name='ferry_f_scan')
      include 'posted.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine scan_at(comm, in, out, count, dtype, op, request, ierr) &
        bind(c, name='ferry_f_scan_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
      type(ferry_op), intent(in) :: op
    end subroutine
  end interface

  interface ferry_exscan
    subroutine exscan_posted(comm, in, out, op, request, ierr) bind(c, name='ferry_f_exscan')
      include 'posted.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine exscan_at(comm, in, out, count, dtype, op, request, ierr) &
        bind(c, name='ferry_f_exscan_at')
      include 'addresses.inc'
      type(*), intent(in) :: count(..)
      type(ferry_op), intent(in) :: op
    end subroutine
  end interface
end module
