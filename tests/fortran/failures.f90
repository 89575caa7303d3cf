! Calls that end a communicator. Needs two ranks or more.
module failed_calls
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  private
  public :: check_failures

contains

  subroutine check_failures()
    call check_mismatch()
    call check_abort_and_shrink()
    call check_deadlines()
  end subroutine

  subroutine check_abort_and_shrink()
    type(ferry_comm) :: doomed, mended
    character(20) :: reason
    integer :: ierr, total

    reason = 'out of paper'
    call ferry_comm_dup(world, doomed)
    call expect(ferry_comm_status(doomed) == FERRY_OK, 'the status of a sound communicator')
    call ferry_barrier(world)
    if (me == last) call ferry_comm_abort(doomed, reason)
    call ferry_barrier(doomed, ierr=ierr)
    call expect_error(ierr, 'out of paper', FERRY_ERR_PEER_LOST)
    call expect(ferry_comm_status(doomed) == FERRY_ERR_PEER_LOST, 'the status after an abort')
    call ferry_comm_shrink(doomed, mended)
    call ferry_all_reduce(mended, 1, total, FERRY_SUM)
    call expect(total == ranks, 'shrink')
    call ferry_comm_destroy(doomed)
    call ferry_comm_destroy(mended)
  end subroutine

  subroutine check_mismatch()
    integer, asynchronous, target :: a(2, 3)
    type(ferry_comm) :: doomed
    type(ferry_request) :: request
    integer :: n, ierr

    a = 5
    n = merge(2, 3, me == 0)
    call ferry_comm_dup(world, doomed)
    call ferry_barrier(world)
    call ferry_all_reduce(doomed, a(1, :n), a(2, :n), FERRY_SUM, request, ierr)
    if (ierr == FERRY_OK) call ferry_wait(request, ierr)
    call expect_error(ierr, 'all_reduce', FERRY_ERR_MISMATCH)
    call expect(all(a == 5), 'a failed call leaves its section alone')
    call ferry_comm_destroy(doomed)
  end subroutine

  ! The last rank never arrives.
  subroutine check_deadlines()
    type(ferry_comm) :: timed, monitored
    integer :: ierr

    call ferry_comm_dup(world, timed)
    call ferry_comm_dup(world, monitored)
    call ferry_monitored_barrier(monitored)
    call ferry_barrier(world)
    if (me /= last) then
      call ferry_comm_set_timeout(timed, 0.05_c_double)
      call ferry_barrier(timed, ierr=ierr)
      call expect_error(ierr, 'barrier', FERRY_ERR_TIMEOUT)
      call ferry_monitored_barrier(monitored, 0.05_c_double, ierr)
      call expect_error(ierr, 'barrier', FERRY_ERR_TIMEOUT)
    end if
    call ferry_barrier(world)
    call ferry_comm_destroy(timed)
    call ferry_comm_destroy(monitored)
  end subroutine
end module
