! Statuses, their messages, and stopping when the caller gave no ierr.
module ferry_part_errors
  use, intrinsic :: iso_c_binding
  use ferry_part_strings
  implicit none
  private
  public :: ferry_last_error, ferry_status_name

  integer(c_int), public, parameter :: &
    FERRY_OK = 0, &
    FERRY_ERR_INVALID = 1, &
    FERRY_ERR_MISMATCH = 2, &
    FERRY_ERR_TRUNCATED = 3, &
    FERRY_ERR_TIMEOUT = 4, &
    FERRY_ERR_PEER_LOST = 5, &
    FERRY_ERR_UNSUPPORTED = 6, &
    FERRY_ERR_SYSTEM = 7

  interface
    type(c_ptr) function c_last_error() bind(c, name='ferry_f_last_error')
      import
    end function

    type(c_ptr) function c_status_name(status) bind(c, name='ferry_status_name')
      import
      integer(c_int), value :: status
    end function
  end interface

contains

  function ferry_last_error() result(text)
    character(:), allocatable :: text
    text = string_at(c_last_error())
  end function

  function ferry_status_name(status) result(name)
    integer(c_int), intent(in) :: status
    character(:), allocatable :: name
    name = string_at(c_status_name(status))
  end function

  ! Stopping from Fortran flushes the program's open units.
  subroutine stop_for(status) bind(c, name='ferry_f_stop_for')
    integer(c_int), value :: status
    character(:), allocatable :: message

    message = ferry_status_name(status) // ': ' // ferry_last_error()
    error stop message
  end subroutine
end module
