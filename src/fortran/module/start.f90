! Starting and stopping, and what a program may ask about them.
module ferry_part_start
  use, intrinsic :: iso_c_binding
  use ferry_part_options
  use ferry_part_strings
  use ferry_part_types
  implicit none
  private
  public :: ferry_options, ferry_progress_hook
  public :: ferry_init, ferry_init_with_options, ferry_init_url, ferry_finalize
  public :: ferry_is_initialized, ferry_transport, ferry_start_method, ferry_setting, ferry_version

  interface
    subroutine ferry_init(world, ierr) bind(c, name='ferry_f_init')
      import
      type(ferry_comm), intent(out) :: world
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine c_init_with_options(options, world, ierr) bind(c, name='ferry_f_init_with_options')
      include 'start.inc'
    end subroutine

    subroutine c_init_url(url, rank, size, options, world, ierr) bind(c, name='ferry_f_init_url')
      include 'start.inc'
      character(*, c_char), intent(in) :: url
      integer(c_int), intent(in), optional :: rank, size
    end subroutine

    subroutine ferry_finalize(ierr) bind(c, name='ferry_f_finalize')
      import
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    integer(c_int) function c_is_initialized() bind(c, name='ferry_is_initialized')
      import
    end function

    type(c_ptr) function c_transport() bind(c, name='ferry_transport')
      import
    end function

    type(c_ptr) function c_start_method() bind(c, name='ferry_start_method')
      import
    end function

    type(c_ptr) function c_setting(name) bind(c, name='ferry_setting')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function

    type(c_ptr) function c_version() bind(c, name='ferry_version')
      import
    end function
  end interface

contains

  subroutine ferry_init_with_options(options, world, ierr)
    type(ferry_options), intent(in) :: options
    type(ferry_comm), intent(out) :: world
    integer(c_int), intent(out), optional :: ierr
    call c_init_with_options(options_for_c(options), world, ierr)
  end subroutine

  ! A rank or size that is left out is detected.
  subroutine ferry_init_url(url, world, rank, size, options, ierr)
    character(*), intent(in) :: url
    type(ferry_comm), intent(out) :: world
    integer(c_int), intent(in), optional :: rank, size
    type(ferry_options), intent(in), optional :: options
    integer(c_int), intent(out), optional :: ierr
    call c_init_url(url, rank, size, options_for_c(options), world, ierr)
  end subroutine

  logical function ferry_is_initialized()
    ferry_is_initialized = c_is_initialized() /= 0
  end function

  function ferry_transport() result(name)
    character(:), allocatable :: name
    name = string_at(c_transport())
  end function

  function ferry_start_method() result(name)
    character(:), allocatable :: name
    name = string_at(c_start_method())
  end function

  function ferry_setting(name) result(text)
    character(*), intent(in) :: name
    character(:), allocatable :: text
    text = string_at(c_setting(trim(name) // c_null_char))
  end function

  function ferry_version() result(version)
    character(:), allocatable :: version
    version = string_at(c_version())
  end function
end module
