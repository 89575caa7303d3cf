! A model's parameters: one vector of them, and whether ranks agree on them.
module ferry_part_params
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_tensor_of, ferry_params_count, ferry_params_device, ferry_params_verify
  public :: ferry_params_to_vector, ferry_params_from_vector, ferry_params_view

  integer(c_int), public, parameter :: FERRY_DEVICE_HOST = -1

  ! Notes where contiguous elements are, and owns nothing.
  type, public, bind(c) :: ferry_tensor
    type(c_ptr) :: data = c_null_ptr
    integer(c_size_t) :: count = 0
    type(ferry_dtype) :: dtype
    integer(c_int) :: dims = 0
    integer(c_size_t) :: shape(15) = 0
    character(kind=c_char), private :: name(64) = c_null_char, refusal(168) = c_null_char
  end type

  interface ferry_tensor_of
    ! The array is intent(inout) for the reason in posted.inc.
    type(ferry_tensor) function tensor_of(array, name) bind(c, name='ferry_f_tensor_of')
      import
      type(*), intent(inout), asynchronous, target :: array(..)
      character(*, c_char), intent(in), optional :: name
    end function

    module procedure tensor_at
  end interface

  interface ferry_params_to_vector
    module procedure to_vector, to_vector_at
  end interface

  interface ferry_params_from_vector
    module procedure from_vector, from_vector_at
  end interface

  interface ferry_params_view
    subroutine view(params, vector, ierr) bind(c, name='ferry_f_params_view')
      import
      type(ferry_tensor), intent(inout) :: params(:)
      type(*), intent(inout), asynchronous, target :: vector(..)
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    module procedure view_at
  end interface

  interface
    type(ferry_tensor) function c_tensor_at(data, shape, dtype, name) &
        bind(c, name='ferry_f_tensor_at')
      import
      type(c_ptr), value :: data
      type(*), intent(in) :: shape(..)
      type(ferry_dtype), intent(in) :: dtype
      character(*, c_char), intent(in), optional :: name
    end function

    subroutine c_to_vector(comm, params, vector, ierr) bind(c, name='ferry_f_params_to_vector')
      include 'comm.inc'
      type(ferry_tensor), intent(in), target :: params(:)
      type(*), intent(inout), asynchronous, target :: vector(..)
    end subroutine

    subroutine c_to_vector_at(comm, params, vector, count, dtype, ierr) &
        bind(c, name='ferry_f_params_to_vector_at')
      include 'comm.inc'
      include 'vector.inc'
      type(ferry_tensor), intent(in), target :: params(:)
    end subroutine

    subroutine c_from_vector(comm, params, vector, ierr) bind(c, name='ferry_f_params_from_vector')
      include 'comm.inc'
      type(ferry_tensor), intent(in), target :: params(:)
      type(*), intent(in), asynchronous, target :: vector(..)
    end subroutine

    subroutine c_from_vector_at(comm, params, vector, count, dtype, ierr) &
        bind(c, name='ferry_f_params_from_vector_at')
      include 'comm.inc'
      include 'vector.inc'
      type(ferry_tensor), intent(in), target :: params(:)
    end subroutine

    subroutine c_view_at(params, vector, count, dtype, ierr) bind(c, name='ferry_f_params_view_at')
      import
      include 'vector.inc'
      type(ferry_tensor), intent(inout) :: params(:)
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine c_params_count(params, count, ierr) bind(c, name='ferry_f_params_count')
      import
      type(ferry_tensor), intent(in) :: params(:)
      integer(c_size_t), intent(out) :: count
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine c_params_device(params, device, ierr) bind(c, name='ferry_f_params_device')
      import
      type(ferry_tensor), intent(in) :: params(:)
      integer(c_int), intent(out) :: device
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine c_params_verify(comm, params, ierr) bind(c, name='ferry_f_params_verify')
      include 'comm.inc'
      type(ferry_tensor), intent(in) :: params(:)
    end subroutine
  end interface

contains

  ! shape is a list of extents, or a count, of any integer kind.
  type(ferry_tensor) function tensor_at(data, shape, dtype, name)
    type(c_ptr), value :: data
    type(*), intent(in) :: shape(..)
    type(ferry_dtype), intent(in) :: dtype
    character(*, c_char), intent(in), optional :: name
    character(64, c_char) :: copy  ! gfortran 12 crashes if name itself is handed on

    copy = ''
    if (present(name)) copy = name
    tensor_at = c_tensor_at(data, shape, dtype, copy)
  end function

  subroutine to_vector(comm, params, vector, ierr)
    type(ferry_comm), intent(in) :: comm
    type(ferry_tensor), intent(in), target :: params(:)
    type(*), intent(inout), asynchronous, target :: vector(..)
    integer(c_int), intent(out), optional :: ierr
    call c_to_vector(comm, params, vector, ierr)
  end subroutine

  subroutine to_vector_at(comm, params, vector, count, dtype, ierr)
    type(ferry_comm), intent(in) :: comm
    include 'vector.inc'
    type(ferry_tensor), intent(in), target :: params(:)
    integer(c_int), intent(out), optional :: ierr
    call c_to_vector_at(comm, params, vector, count, dtype, ierr)
  end subroutine

  subroutine from_vector(comm, params, vector, ierr)
    type(ferry_comm), intent(in) :: comm
    type(ferry_tensor), intent(in), target :: params(:)
    type(*), intent(in), asynchronous, target :: vector(..)
    integer(c_int), intent(out), optional :: ierr
    call c_from_vector(comm, params, vector, ierr)
  end subroutine

  subroutine from_vector_at(comm, params, vector, count, dtype, ierr)
    type(ferry_comm), intent(in) :: comm
    include 'vector.inc'
    type(ferry_tensor), intent(in), target :: params(:)
    integer(c_int), intent(out), optional :: ierr
    call c_from_vector_at(comm, params, vector, count, dtype, ierr)
  end subroutine

  subroutine view_at(params, vector, count, dtype, ierr)
    include 'vector.inc'
    type(ferry_tensor), intent(inout) :: params(:)
    integer(c_int), intent(out), optional :: ierr
    call c_view_at(params, vector, count, dtype, ierr)
  end subroutine

  subroutine ferry_params_count(params, count, ierr)
    type(ferry_tensor), intent(in) :: params(:)
    integer(c_size_t), intent(out) :: count
    integer(c_int), intent(out), optional :: ierr
    call c_params_count(params, count, ierr)
  end subroutine

  subroutine ferry_params_device(params, device, ierr)
    type(ferry_tensor), intent(in) :: params(:)
    integer(c_int), intent(out) :: device
    integer(c_int), intent(out), optional :: ierr
    call c_params_device(params, device, ierr)
  end subroutine

  subroutine ferry_params_verify(comm, params, ierr)
    type(ferry_comm), intent(in) :: comm
    type(ferry_tensor), intent(in) :: params(:)
    integer(c_int), intent(out), optional :: ierr
    call c_params_verify(comm, params, ierr)
  end subroutine
end module
