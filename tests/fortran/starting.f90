! Ways to start other than plain ferry_init.
module starting
  use, intrinsic :: iso_c_binding
  use, intrinsic :: ieee_arithmetic
  use checks
  implicit none
  private
  public :: check_starting

  interface
    integer(c_int) function process_id() bind(c, name='getpid')
      import
    end function
  end interface

contains

  subroutine check_starting()
    type(ferry_comm) :: alone
    type(ferry_options) :: options
    character(40) :: url
    integer :: ierr

    call expect(.not. ferry_is_initialized(), 'not running')
    call expect(ferry_transport() == '', 'no transport unless running')
    call ferry_init_url('pigeon://loft', alone, ierr=ierr)
    call expect_error(ierr, '"pigeon"')

    write (url, '(a, i0)') 'file:///tmp/ferry-fortran-', process_id()
    call ferry_init_url(url, alone, rank=0, size=1)
    call expect(ferry_is_initialized() .and. ferry_size(alone) == 1, 'a start from a URL')
    call expect(ferry_start_method() == 'file', 'the method of that start')
    call expect(ferry_transport() /= '', 'the transport')
    call expect(ferry_setting('FERRY_DEBUG  ') == 'off', 'a setting')
    call ferry_finalize()

    ! Last, as it starts MPI to tell the other ranks, and a finalize would end that for good.
    options%arrival_seconds = ieee_value(0.0_c_double, ieee_quiet_nan)
    call ferry_init_with_options(options, alone, ierr)
    call expect_error(ierr, 'arrival_seconds is not a number')
  end subroutine
end module
