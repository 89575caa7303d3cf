! Handles and constants, with the values of <ferry.h>.
module ferry_part_types
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: ferry_is_null, ferry_dtype_of, ferry_dtype_size, ferry_op_scaled_sum, ferry_op_destroy
  public :: ferry_combine, ferry_op_create

  ! Each holds the C interface's handle or value, and nothing else.
  type, public, bind(c) :: ferry_comm
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public, bind(c) :: ferry_request
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public, bind(c) :: ferry_layout
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public, bind(c) :: ferry_reducer
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public, bind(c) :: ferry_dtype
    integer(c_int32_t) :: code = 0
  end type

  type, public, bind(c) :: ferry_op
    integer(c_int32_t) :: code = 0
  end type

  ! For FERRY_MINLOC and FERRY_MAXLOC. Its C name would clash with FERRY_FLOAT64_INT64.
  type, public, bind(c) :: ferry_value_index
    real(c_double) :: value
    integer(c_int64_t) :: index
  end type

  integer(c_int), public, parameter :: &
    FERRY_ANY_SOURCE = -101, &
    FERRY_ANY_TAG = -102, &
    FERRY_NO_PEER = -103, &
    FERRY_NO_COLOR = -104

  type(ferry_dtype), public, parameter :: &
    FERRY_BYTE = ferry_dtype(1), &
    FERRY_BOOL = ferry_dtype(2), &
    FERRY_INT8 = ferry_dtype(3), &
    FERRY_INT16 = ferry_dtype(4), &
    FERRY_INT32 = ferry_dtype(5), &
    FERRY_INT64 = ferry_dtype(6), &
    FERRY_UINT8 = ferry_dtype(7), &
    FERRY_UINT16 = ferry_dtype(8), &
    FERRY_UINT32 = ferry_dtype(9), &
    FERRY_UINT64 = ferry_dtype(10), &
    FERRY_FLOAT16 = ferry_dtype(11), &
    FERRY_BFLOAT16 = ferry_dtype(12), &
    FERRY_FLOAT32 = ferry_dtype(13), &
    FERRY_FLOAT64 = ferry_dtype(14), &
    FERRY_COMPLEX64 = ferry_dtype(15), &
    FERRY_COMPLEX128 = ferry_dtype(16), &
    FERRY_FLOAT64_INT64 = ferry_dtype(17), &
    FERRY_FLOAT8_E4M3 = ferry_dtype(18), &
    FERRY_FLOAT8_E5M2 = ferry_dtype(19)

  type(ferry_op), public, parameter :: &
    FERRY_SUM = ferry_op(101), &
    FERRY_AVG = ferry_op(102), &
    FERRY_PROD = ferry_op(103), &
    FERRY_MIN = ferry_op(104), &
    FERRY_MAX = ferry_op(105), &
    FERRY_BAND = ferry_op(106), &
    FERRY_BOR = ferry_op(107), &
    FERRY_BXOR = ferry_op(108), &
    FERRY_MINLOC = ferry_op(109), &
    FERRY_MAXLOC = ferry_op(110)

  interface ferry_is_null
    module procedure comm_is_null, request_is_null, layout_is_null, reducer_is_null
  end interface

  abstract interface
    subroutine ferry_combine(lower, higher, elements, context) bind(c)
      import
      type(c_ptr), value :: lower, higher, context
      integer(c_size_t), value :: elements
    end subroutine
  end interface

  interface
    subroutine c_op_create(combine, element_bytes, context, op, ierr) bind(c, name='ferry_f_op_create')
      import
      type(c_funptr), value :: combine
      type(*), intent(in) :: element_bytes(..)
      type(c_ptr), value :: context
      type(ferry_op), intent(out) :: op
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    type(ferry_dtype) function c_dtype_of(array) bind(c, name='ferry_f_dtype_of')
      import
      type(*), intent(in) :: array(..)
    end function

    pure integer(c_int) function ferry_dtype_size(dtype) bind(c, name='ferry_f_dtype_size')
      import
      type(ferry_dtype), intent(in) :: dtype
    end function

    subroutine ferry_op_scaled_sum(scale, op, ierr) bind(c, name='ferry_f_op_scaled_sum')
      import
      real(c_double), value :: scale
      type(ferry_op), intent(out) :: op
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine ferry_op_destroy(op, ierr) bind(c, name='ferry_f_op_destroy')
      import
      type(ferry_op), intent(inout) :: op
      integer(c_int), intent(out), optional :: ierr
    end subroutine
  end interface

contains

  ! element_bytes may be of any integer kind.
  subroutine ferry_op_create(combine, element_bytes, context, op, ierr)
    procedure(ferry_combine) :: combine
    type(*), intent(in) :: element_bytes(..)
    type(c_ptr), intent(in) :: context
    type(ferry_op), intent(out) :: op
    integer(c_int), intent(out), optional :: ierr
    call c_op_create(c_funloc(combine), element_bytes, context, op, ierr)
  end subroutine

  ! The type that the elements of array travel as.
  type(ferry_dtype) function ferry_dtype_of(array)
    type(*), intent(in) :: array(..)
    ferry_dtype_of = c_dtype_of(array)
  end function

  elemental logical function comm_is_null(comm)
    type(ferry_comm), intent(in) :: comm
    comm_is_null = .not. c_associated(comm%handle)
  end function

  elemental logical function request_is_null(request)
    type(ferry_request), intent(in) :: request
    request_is_null = .not. c_associated(request%handle)
  end function

  elemental logical function layout_is_null(layout)
    type(ferry_layout), intent(in) :: layout
    layout_is_null = .not. c_associated(layout%handle)
  end function

  elemental logical function reducer_is_null(reducer)
    type(ferry_reducer), intent(in) :: reducer
    reducer_is_null = .not. c_associated(reducer%handle)
  end function
end module
