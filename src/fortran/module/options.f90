! The options of a start, and their form in C, which is not part of module ferry.
module ferry_part_options
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: ferry_progress_hook, options_for_c

  abstract interface
    subroutine ferry_progress_hook(context) bind(c)
      import
      type(c_ptr), value :: context
    end subroutine
  end interface

  type, public :: ferry_options
    real(c_double) :: timeout_seconds = 0
    procedure(ferry_progress_hook), pointer, nopass :: progress => null()
    type(c_ptr) :: progress_context = c_null_ptr
    real(c_double) :: arrival_seconds = 0
  end type

  type, public, bind(c) :: c_start_options
    integer(c_size_t) :: size = 0
    real(c_double) :: timeout_seconds = 0
    type(c_funptr) :: progress = c_null_funptr
    type(c_ptr) :: progress_context = c_null_ptr
    real(c_double) :: arrival_seconds = 0
  end type

contains

  type(c_start_options) function options_for_c(options) result(converted)
    type(ferry_options), intent(in), optional :: options

    converted = c_start_options(c_sizeof(converted))
    if (.not. present(options)) return
    converted%timeout_seconds = options%timeout_seconds
    if (associated(options%progress)) converted%progress = c_funloc(options%progress)
    converted%progress_context = options%progress_context
    converted%arrival_seconds = options%arrival_seconds
  end function
end module
