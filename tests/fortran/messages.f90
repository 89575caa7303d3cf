! Point to point, and layouts.
module messages
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  private
  public :: check_messages

contains

  subroutine check_messages()
    call check_probes()
    call check_addresses()
    call check_truncation_and_cancel()
    call check_callback()
    call check_synchronous_send()
    call check_reused_batch()
    call check_layouts()
    call check_packing()
    if (ranks == 1) call check_steady_state()
  end subroutine

  subroutine check_probes()
    integer, asynchronous, target :: sent(4)
    integer, allocatable :: received(:)
    type(ferry_message) :: got
    type(ferry_request) :: request
    logical :: found

    sent = values(me, 4)
    call ferry_isend(world, sent, right, 9, request)
    call ferry_probe(world, ferry_dtype_of(sent), FERRY_ANY_SOURCE, FERRY_ANY_TAG, got)
    call expect(got%source == left .and. got%tag == 9 .and. got%count == 4, 'probe')
    call ferry_iprobe(world, FERRY_INT32, left, 8, found=found)
    call expect(.not. found, 'iprobe of another tag')
    call ferry_iprobe(world, FERRY_INT16, left, 9, got, found)
    call expect(found .and. got%count == 8, 'iprobe')
    allocate (received(4))
    call ferry_recv(world, received, got%source, got%tag)
    call expect(all(received == values(left, 4)), 'recv')
    call ferry_wait(request)
    call ferry_barrier(world, request)
    call ferry_wait(request)
  end subroutine

  subroutine check_addresses()
    integer, asynchronous, target :: sent(3), received(3, 3)
    type(ferry_message), asynchronous :: got
    type(ferry_request) :: request

    sent = values(me, 3)
    call ferry_irecv(world, c_loc(received(1, 1)), 3, FERRY_INT32, left, 1, got, request)
    call ferry_send(world, c_loc(sent), 3, FERRY_INT32, right, 1)
    call ferry_wait(request)
    call expect(got%count == 3 .and. got%status == FERRY_OK, 'what irecv to an address got')
    call ferry_isend(world, c_loc(sent), 3, FERRY_INT32, right, request=request)
    call ferry_recv(world, c_loc(received(1, 2)), 3, FERRY_INT32, left)
    call ferry_wait(request)
    call ferry_batch_isend_irecv(world, [ &
      ferry_p2p_recv(c_loc(received(1, 3)), 3, FERRY_INT32, left), &
      ferry_p2p_send(c_loc(sent), 3, FERRY_INT32, right)])
    call expect(all(received == spread(values(left, 3), 2, 3)), 'messages by address')
  end subroutine

  subroutine check_truncation_and_cancel()
    integer, asynchronous, target :: a(3, 2)
    type(ferry_request) :: requests(2)
    logical :: done
    integer :: ierr

    a = me + 1
    call ferry_irecv(world, a(1, :), left, request=requests(1))
    call ferry_all_reduce(world, a(2, :), a(3, :), FERRY_MAX, requests(2))
    call ferry_send(world, [1, 2, 3], right)
    call ferry_wait_all(requests, ierr)
    call expect(ierr == FERRY_ERR_TRUNCATED .and. all(a(1, :) == me + 1), 'truncation')
    call expect(all(a(3, :) == ranks), 'a failure in wait_all does not lose the other sections')

    call ferry_irecv(world, a(:, 1), left, 77, request=requests(1))
    call ferry_wait_for(requests(1), 0.001_c_double, done)
    call expect(.not. (done .or. ferry_is_null(requests(1))), 'wait_for leaves the request')
    call ferry_cancel(requests(1), done)
    call expect(done .and. ferry_is_null(requests(1)), 'cancel')
  end subroutine

  subroutine check_synchronous_send()
    integer, asynchronous, target :: a(2, 3)
    type(ferry_request) :: request
    logical :: done

    a = reshape([1, 0, 2, 0, 3, 0], shape(a))
    call ferry_issend(world, a(1, :), me, 9, request)
    call ferry_test(request, done)
    call ferry_recv(world, a(2, :), me, 9)
    call ferry_wait(request)
    call expect(.not. done .and. all(a(2, :) == [1, 2, 3]), 'issend')
  end subroutine

  subroutine note_status(context, status) bind(c)
    type(c_ptr), value :: context
    integer(c_int), value :: status
    integer(c_int), pointer :: outcome
    call c_f_pointer(context, outcome)
    outcome = status
  end subroutine

  subroutine check_callback()
    integer, volatile, target :: a(2, 3), outcome
    type(ferry_request) :: request

    a = me + 1
    outcome = -1
    call ferry_all_reduce(world, a(1, :), a(2, :), FERRY_MAX, request)
    call ferry_on_completion(request, note_status, c_loc(outcome))
    do while (outcome == -1)
    end do
    call expect(outcome == FERRY_OK .and. ferry_is_null(request), 'on_completion')
    call expect(all(a(2, :) == ranks), 'a section is unpacked before its callback')
  end subroutine

  subroutine check_reused_batch()
    integer, asynchronous, target :: a(0:3, 4)
    type(ferry_p2p) :: ops(2, 3)
    integer :: round

    ops(:, 1) = [ferry_p2p_send(a(2, :), right, 0), ferry_p2p_recv(a(0, :), left, 0)]
    ops(:, 2) = [ferry_p2p_send(a(1, :), FERRY_NO_PEER), ferry_p2p_recv(a(1, :), FERRY_NO_PEER)]
    ops(:, 3) = [ferry_p2p_send(a(1, :), left, 1), ferry_p2p_recv(a(3, :), right, 1)]
    do round = 1, 2
      a(1, :) = round * values(me, 4)
      a(2, :) = -a(1, :)
      call ferry_batch_isend_irecv(world, ops(:, ::round))
      call expect(all(a(0, :) == -round * values(left, 4) .and. &
                      a(3, :) == round * values(right, 4)), 'a periodic halo')
    end do
    call ferry_batch_isend_irecv(world, ops(:, 1:0))
  end subroutine

  subroutine check_layouts()
    integer, asynchronous, target :: a(4, 3), b(4, 3)
    integer :: theirs(4, 3)
    type(ferry_layout) :: corner, turned

    a = reshape(values(me, 12), shape(a))
    theirs = reshape(values(left, 12), shape(a))
    b = 0
    call ferry_layout_subarray(shape(a), [2, 2], [2, 1], FERRY_INT32, corner)
    call ferry_layout_strided([2, 2], [4, 16], FERRY_INT32, turned, order=FERRY_ORDER_C)
    call expect(ferry_layout_count(corner) == 4, 'layout_count')
    call ferry_batch_isend_irecv(world, [ferry_p2p_send(a, right, layout=corner), &
                                         ferry_p2p_recv(c_loc(b), 4, FERRY_INT32, left, 0, turned)])
    call expect(all(b(:2, :2) == transpose(theirs(3:, 2:))) .and. count(b /= 0) == 4, 'layouts')
    call ferry_layout_destroy(corner)
    call ferry_layout_destroy(turned)
    call expect(ferry_is_null(corner), 'a destroyed layout is null')
  end subroutine

  subroutine check_packing()
    integer, target :: a(6), packed(3)
    type(ferry_layout) :: backwards
    integer :: ierr

    a = [1, 2, 3, 4, 5, 6]
    call ferry_layout_strided([3], [-8], FERRY_INT32, backwards)
    call ferry_pack(world, a(6), backwards, packed)
    call expect(all(packed == [6, 4, 2]), 'pack')
    call ferry_unpack(world, packed, a(5), backwards)
    call expect(all(a == [2, 2, 4, 4, 6, 6]), 'unpack')
    call ferry_pack(world, a(6), backwards, packed(:2), ierr)
    call expect_error(ierr, 'packed has room for 2 elements, but layout has 3')
    call ferry_pack(world, c_loc(a), backwards, packed, ierr)
    call expect_error(ierr, 'make an array of it with c_f_pointer')
    call ferry_layout_destroy(backwards)
  end subroutine

  ! On one rank, where no early message can make a pool grow.
  subroutine check_steady_state()
    interface
      integer(c_int64_t) function allocation_count() bind(c)
        import
      end function
    end interface
    integer, asynchronous, target :: a(4, 50)
    integer(c_int64_t) :: before
    type(ferry_request) :: requests(2)
    type(ferry_p2p) :: ops(2)
    integer :: round, sizes(1)

    a = 1
    sizes = 40
    do round = 1, 20
      if (round == 10) before = allocation_count()
      ops(1) = ferry_p2p_send(a(1, :), me)
      ops(2) = ferry_p2p_recv(a(2, :), me)
      call ferry_batch_isend_irecv(world, ops, requests(1))
      call ferry_all_gatherv(world, a(3, :40), a(4, :), sizes, requests(2))
      call ferry_wait_all(requests)
      call ferry_all_reduce(world, a(:, 1), a(:, 2), FERRY_SUM)
    end do
    call expect(allocation_count() == before, 'a steady state allocates nothing')
  end subroutine
end module
