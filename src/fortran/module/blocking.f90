! Collectives, sends and receives on arrays, without a request. ferry.f90 says why they are module
! procedures.
module ferry_part_blocking_base
  use, intrinsic :: iso_c_binding
  use ferry_part_point_to_point, only: ferry_message
  use ferry_part_types
  implicit none

  interface
    subroutine c_broadcast(comm, buffer, root, ierr) bind(c, name='ferry_f_broadcast_blocking')
      include 'comm.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
      integer(c_int), value :: root
    end subroutine

    subroutine c_scatter(comm, in, out, root, ierr) bind(c, name='ferry_f_scatter_blocking')
      include 'blocking.inc'
      integer(c_int), value :: root
      optional :: in
    end subroutine

    subroutine c_gather(comm, in, out, root, ierr) bind(c, name='ferry_f_gather_blocking')
      include 'blocking.inc'
      integer(c_int), value :: root
      optional :: out
    end subroutine

    subroutine c_all_gather(comm, in, out, ierr) bind(c, name='ferry_f_all_gather_blocking')
      include 'blocking.inc'
    end subroutine

    subroutine c_all_to_all(comm, in, out, ierr) bind(c, name='ferry_f_all_to_all_blocking')
      include 'blocking.inc'
    end subroutine

    subroutine c_reduce(comm, in, out, op, root, ierr) bind(c, name='ferry_f_reduce_blocking')
      include 'blocking.inc'
      type(ferry_op), intent(in) :: op
      integer(c_int), value :: root
      optional :: out
    end subroutine

    subroutine c_all_reduce(comm, in, out, op, ierr) bind(c, name='ferry_f_all_reduce_blocking')
      include 'blocking.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine c_reduce_scatter(comm, in, out, op, ierr) &
        bind(c, name='ferry_f_reduce_scatter_blocking')
      include 'blocking.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine c_scan(comm, in, out, op, ierr) bind(c, name='ferry_f_scan_blocking')
      include 'blocking.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine c_exscan(comm, in, out, op, ierr) bind(c, name='ferry_f_exscan_blocking')
      include 'blocking.inc'
      type(ferry_op), intent(in) :: op
    end subroutine

    subroutine c_scatterv(comm, in, in_counts, out, root, in_offsets, ierr) &
        bind(c, name='ferry_f_scatterv_blocking')
      include 'blocking.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:)
      integer(c_int), value :: root
      optional :: in, in_counts, in_offsets
    end subroutine

    subroutine c_gatherv(comm, in, out, out_counts, root, out_offsets, ierr) &
        bind(c, name='ferry_f_gatherv_blocking')
      include 'blocking.inc'
      type(*), intent(in) :: out_counts(:), out_offsets(:)
      integer(c_int), value :: root
      optional :: out, out_counts, out_offsets
    end subroutine

    subroutine c_all_gatherv(comm, in, out, out_counts, out_offsets, ierr) &
        bind(c, name='ferry_f_all_gatherv_blocking')
      include 'blocking.inc'
      type(*), intent(in) :: out_counts(:), out_offsets(:)
      optional :: out_offsets
    end subroutine

    subroutine c_all_to_allv(comm, in, in_counts, out, out_counts, in_offsets, out_offsets, ierr) &
        bind(c, name='ferry_f_all_to_allv_blocking')
      include 'blocking.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:), out_counts(:), out_offsets(:)
      optional :: in_offsets, out_offsets
    end subroutine

    subroutine c_reduce_scatterv(comm, in, in_counts, out, op, in_offsets, ierr) &
        bind(c, name='ferry_f_reduce_scatterv_blocking')
      include 'blocking.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:)
      type(ferry_op), intent(in) :: op
      optional :: in_offsets
    end subroutine

    subroutine c_send(comm, buffer, peer, tag, ierr) bind(c, name='ferry_f_send')
      import
      include 'transfer.inc'
      type(*), intent(in), asynchronous, target :: buffer(..)
    end subroutine

    subroutine c_recv(comm, buffer, peer, tag, got, ierr) bind(c, name='ferry_f_recv')
      import
      include 'transfer.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
      type(ferry_message), intent(inout), asynchronous, target, optional :: got
    end subroutine
  end interface
end module

module ferry_part_blocking
  use ferry_part_blocking_base
  implicit type(*) (b, i, o)
  include 'blocking_calls.inc'
end module
