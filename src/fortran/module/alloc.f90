! Arrays in memory that the ranks of a node map directly. A pointer cannot be of assumed type, so
! each type has a module, whose implicit statement gives that type to the arrays in pointers.inc.

! What those modules share, and the form for an address, which serves any other type.
module ferry_part_alloc_base
  use, intrinsic :: iso_c_binding
  use ferry_part_errors, only: FERRY_OK
  use ferry_part_types, only: ferry_value_index
  implicit none

  interface ferry_alloc
    subroutine alloc_at(buffer, bytes, ierr) bind(c, name='ferry_f_alloc_at')
      import
      type(c_ptr), intent(out) :: buffer
      type(*), intent(in) :: bytes(..)
      integer(c_int), intent(out), optional :: ierr
    end subroutine
  end interface

  interface ferry_free
    subroutine free_at(buffer, ierr) bind(c, name='ferry_f_free_at')
      import
      type(c_ptr), intent(inout) :: buffer
      integer(c_int), intent(out), optional :: ierr
    end subroutine
  end interface

  interface
    type(c_ptr) function c_alloc(element_bytes, dims, extents, lower_bounds, lower, upper, ierr) &
        bind(c, name='ferry_f_alloc')
      import
      integer(c_size_t), value :: element_bytes, dims
      type(*), intent(in) :: extents(..)
      type(*), intent(in), optional :: lower_bounds(..)
      integer(c_int64_t), intent(out) :: lower(*), upper(*)
      integer(c_int), intent(out), optional :: ierr
    end function

    logical(c_bool) function c_free(buffer, ierr) bind(c, name='ferry_f_free')
      import
      type(*), intent(in), target :: buffer(..)
      integer(c_int), intent(out), optional :: ierr
    end function
  end interface
end module

module ferry_part_alloc_bool
  use ferry_part_alloc_base
  implicit logical(c_bool) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_logical
  use ferry_part_alloc_base
  implicit logical (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_int8
  use ferry_part_alloc_base
  implicit integer(c_int8_t) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_int16
  use ferry_part_alloc_base
  implicit integer(c_int16_t) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_int32
  use ferry_part_alloc_base
  implicit integer(c_int32_t) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_int64
  use ferry_part_alloc_base
  implicit integer(c_int64_t) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_float32
  use ferry_part_alloc_base
  implicit real(c_float) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_float64
  use ferry_part_alloc_base
  implicit real(c_double) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_complex64
  use ferry_part_alloc_base
  implicit complex(c_float_complex) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_complex128
  use ferry_part_alloc_base
  implicit complex(c_double_complex) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc_value_index
  use ferry_part_alloc_base
  implicit type(ferry_value_index) (b)
  include 'pointers.inc'
end module

module ferry_part_alloc
  use ferry_part_alloc_bool
  use ferry_part_alloc_logical
  use ferry_part_alloc_int8
  use ferry_part_alloc_int16
  use ferry_part_alloc_int32
  use ferry_part_alloc_int64
  use ferry_part_alloc_float32
  use ferry_part_alloc_float64
  use ferry_part_alloc_complex64
  use ferry_part_alloc_complex128
  use ferry_part_alloc_value_index
  implicit none
end module
