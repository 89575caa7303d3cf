! Stopping all ranks at one step when any of them is told that the job will end.
module ferry_part_preempt
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: ferry_preempt_enable, ferry_preempt_notify, ferry_reached_sync_point

  integer(c_int), public, parameter :: FERRY_DEFAULT_SIGNAL = 0, FERRY_NO_SIGNAL = -1

  interface ferry_reached_sync_point
    module procedure reached_step32, reached_step64
  end interface

  interface
    subroutine ferry_preempt_enable(signal_number, ierr) bind(c, name='ferry_f_preempt_enable')
      import
      integer(c_int), intent(in), optional :: signal_number
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine ferry_preempt_notify(seconds_left, ierr) bind(c, name='ferry_f_preempt_notify')
      import
      real(c_double), value :: seconds_left
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    logical(c_bool) function c_reached(step, ierr) bind(c, name='ferry_f_reached_sync_point')
      import
      integer(c_int64_t), value :: step
      integer(c_int), intent(out), optional :: ierr
    end function
  end interface

contains

  subroutine reached_step32(step, reached, ierr)
    integer(c_int32_t), intent(in) :: step
    logical, intent(out) :: reached
    integer(c_int), intent(out), optional :: ierr
    reached = c_reached(int(step, c_int64_t), ierr)
  end subroutine

  subroutine reached_step64(step, reached, ierr)
    integer(c_int64_t), intent(in) :: step
    logical, intent(out) :: reached
    integer(c_int), intent(out), optional :: ierr
    reached = c_reached(step, ierr)
  end subroutine
end module
