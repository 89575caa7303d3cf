! Waiting for, testing and cancelling requests.
module ferry_part_requests
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_wait, ferry_test, ferry_wait_for, ferry_wait_all, ferry_wait_any, ferry_cancel
  public :: ferry_completion, ferry_on_completion

  abstract interface
    subroutine ferry_completion(context, status) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: status
    end subroutine
  end interface

  interface
    subroutine c_on_completion(request, function, context, ierr) bind(c, name='ferry_f_on_completion')
      include 'request.inc'
      type(c_funptr), value :: function
      type(c_ptr), value :: context
    end subroutine

    subroutine ferry_wait(request, ierr) bind(c, name='ferry_f_wait')
      include 'request.inc'
    end subroutine

    logical(c_bool) function c_test(request, ierr) bind(c, name='ferry_f_test')
      include 'request.inc'
    end function

    logical(c_bool) function c_wait_for(request, seconds, ierr) bind(c, name='ferry_f_wait_for')
      include 'request.inc'
      real(c_double), value :: seconds
    end function

    logical(c_bool) function c_cancel(request, ierr) bind(c, name='ferry_f_cancel')
      include 'request.inc'
    end function

    subroutine c_wait_all(requests, n, ierr) bind(c, name='ferry_f_wait_all')
      import
      type(ferry_request), intent(inout) :: requests(*)
      integer(c_size_t), value :: n
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    integer(c_int) function c_wait_any(requests, n, ierr) bind(c, name='ferry_f_wait_any')
      import
      type(ferry_request), intent(inout) :: requests(*)
      integer(c_size_t), value :: n
      integer(c_int), intent(out), optional :: ierr
    end function
  end interface

contains

  subroutine ferry_test(request, done, ierr)
    type(ferry_request), intent(inout) :: request
    logical, intent(out) :: done
    integer(c_int), intent(out), optional :: ierr
    done = c_test(request, ierr)
  end subroutine

  subroutine ferry_wait_for(request, seconds, done, ierr)
    type(ferry_request), intent(inout) :: request
    real(c_double), intent(in) :: seconds
    logical, intent(out) :: done
    integer(c_int), intent(out), optional :: ierr
    done = c_wait_for(request, seconds, ierr)
  end subroutine

  subroutine ferry_on_completion(request, function, context, ierr)
    type(ferry_request), intent(inout) :: request
    procedure(ferry_completion) :: function
    type(c_ptr), intent(in) :: context
    integer(c_int), intent(out), optional :: ierr
    call c_on_completion(request, c_funloc(function), context, ierr)
  end subroutine

  subroutine ferry_cancel(request, cancelled, ierr)
    type(ferry_request), intent(inout) :: request
    logical, intent(out) :: cancelled
    integer(c_int), intent(out), optional :: ierr
    cancelled = c_cancel(request, ierr)
  end subroutine

  subroutine ferry_wait_all(requests, ierr)
    type(ferry_request), intent(inout), contiguous :: requests(:)
    integer(c_int), intent(out), optional :: ierr
    call c_wait_all(requests, size(requests, kind=c_size_t), ierr)
  end subroutine

  ! As with findloc, index counts from 1, and is 0 if all requests are null.
  subroutine ferry_wait_any(requests, index, ierr)
    type(ferry_request), intent(inout), contiguous :: requests(:)
    integer(c_int), intent(out) :: index
    integer(c_int), intent(out), optional :: ierr
    index = c_wait_any(requests, size(requests, kind=c_size_t), ierr)
  end subroutine
end module
