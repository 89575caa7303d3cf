! Bad arguments are named, and leave the communicator usable.
module refusals
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  private
  public :: check_refusals

  integer :: ierr

contains

  subroutine check_refusals()
    integer :: a(6), total

    a = values(me, 6)
    call check_assumed_size(a)
    call check_buffers()
    call check_sizes()
    call check_counts()
    call check_batches()
    call check_layouts()
    call check_requests()
    call ferry_all_reduce(world, 1, total, FERRY_SUM, ierr=ierr)
    call expect(ierr == FERRY_OK .and. total == ranks, 'a call after the refusals')
  end subroutine

  subroutine check_assumed_size(a)
    integer, intent(inout) :: a(2, *)

    call ferry_broadcast(world, a, 0, ierr=ierr)
    call expect_error(ierr, 'ferry_broadcast: buffer is an assumed-size array')
    call ferry_broadcast(world, a(2, :3), 0)
    call expect(all(a(2, :3) == [1002, 1004, 1006]), 'a section of an assumed-size array')
  end subroutine

  subroutine check_buffers()
    integer, allocatable :: gone(:)
    integer, target :: a(2)
    real :: r(2)
    type(c_ptr) :: address
    type(c_ptr) :: addresses(2)
    class(*), allocatable :: anything(:)
    type(ferry_request) :: request
    type(ferry_comm) :: unset

    a = 0
    allocate (gone(2))
    deallocate (gone)
    call ferry_gather(world, a, gone, root=me, ierr=ierr)
    call expect_error(ierr, 'out is absent or not allocated')
    call ferry_scatter(world, out=a, root=me, ierr=ierr)
    call expect_error(ierr, 'in is absent or not allocated')
    address = c_loc(a)
    call ferry_broadcast(world, address, 0, ierr=ierr)
    call expect_error(ierr, 'buffer is a type(c_ptr), which needs a count and a dtype')
    allocate (anything(4), source=me)
    call ferry_broadcast(world, anything, 0, ierr=ierr)
    call expect_error(ierr, 'buffer is polymorphic')
    call ferry_broadcast(world, anything, 0, request, ierr)
    call expect_error(ierr, 'buffer is polymorphic')
    addresses = address
    call ferry_broadcast(world, addresses, 0, ierr=ierr)
    call expect_error(ierr, 'or an array of type(c_ptr)')
    call ferry_all_reduce(world, a, r, FERRY_SUM, ierr)
    call expect_error(ierr, 'in and out differ in type or kind')
    call ferry_all_gather(unset, a, a, ierr)
    call expect_error(ierr, 'comm is not a communicator')
    call ferry_broadcast(world, a(2:1:-1), ranks, ierr=ierr)
    call expect_error(ierr, 'ferry_broadcast: root is')
  end subroutine

  subroutine check_sizes()
    integer :: a(2), b(2 * ranks + 1), c(size(b))

    a = 0
    b = 0
    call ferry_scan(world, a, b(:3), FERRY_SUM, ierr)
    call expect_error(ierr, 'ferry_scan: out has 3 elements, but in has 2')
    call ferry_all_gather(world, a, b, ierr)
    call expect_error(ierr, 'ferry_all_gather: out has')
    call ferry_reduce_scatter(world, b, a, FERRY_SUM, ierr)
    call expect_error(ierr, 'ferry_reduce_scatter: in has')
    if (ranks == 1) return
    call ferry_all_to_all(world, b, c, ierr)
    call expect_error(ierr, 'ranks cannot share evenly')
  end subroutine

  subroutine check_counts()
    integer, target :: everyone(ranks), ones(ranks)

    ones = 1
    call ferry_all_gatherv(world, 1, everyone, [ones, 1], ierr=ierr)
    call expect_error(ierr, 'one for each rank')
    call ferry_all_gatherv(world, 1, everyone, real(ones), ierr=ierr)
    call expect_error(ierr, 'out_counts must be of type integer')
    call ferry_all_gatherv(world, 1, everyone, ones, -ones, ierr)
    call expect_error(ierr, 'out_offsets(1) is -1, but must be 0 or more')
    call ferry_all_gatherv(world, 1, everyone, ones, ranks * ones, ierr)
    call expect_error(ierr, 'but the block of rank 0 ends at element')
    call ferry_send(world, c_loc(ones), -4, FERRY_INT32, right, ierr=ierr)
    call expect_error(ierr, 'count is -4, but must be 0 or more')
    call ferry_send(world, c_loc(ones), ones, FERRY_INT32, right, ierr=ierr)
    call expect_error(ierr, 'count must be a scalar')
  end subroutine

  subroutine check_batches()
    integer, target :: a(4)
    type(ferry_p2p) :: ops(2)
    type(ferry_layout) :: pair

    ops(1) = ferry_p2p_recv(a, left)
    call ferry_batch_isend_irecv(world, ops, ierr=ierr)
    call expect_error(ierr, 'ops(2) is not from ferry_p2p_send or ferry_p2p_recv')
    ops(2) = ferry_p2p_recv(a(::2), left)
    call ferry_batch_isend_irecv(world, ops, ierr=ierr)
    call expect_error(ierr, 'overlap')
    ops(2) = ferry_p2p_send(a, right, layout=pair)
    call ferry_batch_isend_irecv(world, ops, ierr=ierr)
    call expect_error(ierr, 'ops(2): layout is null')
    call ferry_layout_strided([2], [4], FERRY_INT32, pair)
    ops(2) = ferry_p2p_send(a(::2), right, layout=pair)
    call ferry_batch_isend_irecv(world, ops, ierr=ierr)
    call expect_error(ierr, 'ops(2): buffer is a strided section, so it cannot take a layout')
    call ferry_layout_destroy(pair)
  end subroutine

  subroutine check_layouts()
    type(ferry_layout) :: layout
    double precision :: wide(2)
    real :: narrow(2)

    call ferry_layout_strided([2, 2], [4], FERRY_INT32, layout, ierr=ierr)
    call expect_error(ierr, 'byte_strides has 1 entries, but needs 2')
    call ferry_layout_strided(spread(1, 1, 17), spread(4, 1, 17), FERRY_INT32, layout, ierr=ierr)
    call expect_error(ierr, 'extents has 17 entries')
    call ferry_layout_subarray([4], [2], [0], FERRY_INT32, layout, order=7, ierr=ierr)
    call expect_error(ierr, 'order is neither')

    call ferry_layout_strided([2], [8], FERRY_FLOAT64, layout)
    call expect(ferry_dtype_size(ferry_layout_dtype(layout)) == 8, "a layout's type")
    wide = 0
    call ferry_pack(world, wide, layout, narrow, ierr)
    call expect_error(ierr, 'packed has room for 1 elements, but layout has 2')
    call ferry_layout_destroy(layout)
  end subroutine

  subroutine check_requests()
    integer, asynchronous, target :: a(2, 2)
    type(ferry_request) :: request, copy
    type(ferry_comm) :: twin

    a = me
    call ferry_comm_dup(world, twin)
    call ferry_all_reduce(twin, a(1, :), a(2, :), FERRY_MAX, request)
    call ferry_barrier(twin)
    call ferry_comm_destroy(twin, ierr)
    call expect_error(ierr, 'has yet to fill its array section')
    copy = request
    call ferry_wait(request)
    call expect(all(a(2, :) == last), 'the section after a refused destroy')
    a = -1
    call ferry_wait(copy, ierr)
    call expect_error(ierr, 'has already been released')
    call expect(all(a == -1), 'a stale request unpacks nothing')
    call ferry_comm_destroy(twin)
  end subroutine
end module
