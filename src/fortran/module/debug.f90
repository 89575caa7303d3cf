! Seeing inside a running job. Where comm is left out, the answer covers every communicator.
module ferry_part_debug
  use, intrinsic :: iso_c_binding
  use ferry_part_strings
  use ferry_part_types
  implicit none
  private
  public :: ferry_get_debug_level, ferry_set_debug_level, ferry_set_debug_level_from_env
  public :: ferry_recent_calls, ferry_operation_name, ferry_get_counters

  integer(c_int), public, parameter :: &
    FERRY_DEBUG_OFF = 0, &
    FERRY_DEBUG_INFO = 1, &
    FERRY_DEBUG_DETAIL = 2

  type, public, bind(c) :: ferry_counters
    integer(c_size_t), private :: size = 0
    integer(c_int64_t) :: calls = 0, bytes = 0
    real(c_double) :: seconds = 0
  end type

  interface
    integer(c_int) function ferry_get_debug_level() bind(c, name='ferry_get_debug_level')
      import
    end function

    subroutine ferry_set_debug_level(level, ierr) bind(c, name='ferry_f_set_debug_level')
      import
      integer(c_int), value :: level
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine ferry_set_debug_level_from_env(ierr) bind(c, name='ferry_f_set_debug_level_from_env')
      import
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    type(c_ptr) function c_recent_calls(comm, ierr) bind(c, name='ferry_f_recent_calls')
      include 'comm.inc'
      optional :: comm
    end function

    type(c_ptr) function c_operation_name(index) bind(c, name='ferry_operation_name')
      import
      integer(c_int), value :: index
    end function

    subroutine c_get_counters(comm, operation, counters, ierr) bind(c, name='ferry_f_get_counters')
      include 'comm.inc'
      optional :: comm
      character(*, c_char), intent(in) :: operation
      type(ferry_counters), intent(inout) :: counters
    end subroutine
  end interface

contains

  subroutine ferry_recent_calls(comm, text, ierr)
    type(ferry_comm), intent(in), optional :: comm
    character(:), allocatable, intent(out) :: text
    integer(c_int), intent(out), optional :: ierr
    text = string_at(c_recent_calls(comm, ierr))
  end subroutine

  ! Count up from 1 until the name is empty.
  function ferry_operation_name(index) result(name)
    integer(c_int), intent(in) :: index
    character(:), allocatable :: name
    name = string_at(c_operation_name(index - 1))
  end function

  subroutine ferry_get_counters(comm, operation, counters, ierr)
    type(ferry_comm), intent(in), optional :: comm
    character(*), intent(in) :: operation
    type(ferry_counters), intent(out) :: counters
    integer(c_int), intent(out), optional :: ierr

    counters%size = c_sizeof(counters)
    call c_get_counters(comm, operation, counters, ierr)
  end subroutine
end module
