! Strided views, for memory that no array section describes. Lists may be of any integer kind.
module ferry_part_layouts
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_layout_strided, ferry_layout_subarray, ferry_layout_destroy, ferry_layout_count
  public :: ferry_layout_dtype, ferry_pack, ferry_unpack

  integer(c_int), public, parameter :: FERRY_MAX_DIMS = 16
  integer(c_int), public, parameter :: FERRY_ORDER_C = 1, FERRY_ORDER_FORTRAN = 2

  interface
    subroutine ferry_layout_destroy(layout, ierr) bind(c, name='ferry_f_layout_destroy')
      import
      type(ferry_layout), intent(inout) :: layout
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    pure integer(c_size_t) function ferry_layout_count(layout) bind(c, name='ferry_f_layout_count')
      import
      type(ferry_layout), intent(in) :: layout
    end function

    pure type(ferry_dtype) function ferry_layout_dtype(layout) bind(c, name='ferry_f_layout_dtype')
      import
      type(ferry_layout), intent(in) :: layout
    end function

    ! In these two, buffer is a contiguous array or the element at which the view begins.
    subroutine ferry_pack(comm, buffer, layout, packed, ierr) bind(c, name='ferry_f_pack')
      include 'comm.inc'
      type(*), intent(in), asynchronous, target :: buffer(..)
      type(ferry_layout), intent(in) :: layout
      type(*), intent(inout), asynchronous, target :: packed(..)
    end subroutine

    subroutine ferry_unpack(comm, packed, buffer, layout, ierr) bind(c, name='ferry_f_unpack')
      include 'comm.inc'
      type(*), intent(in), asynchronous, target :: packed(..)
      type(*), intent(inout), asynchronous, target :: buffer(..)
      type(ferry_layout), intent(in) :: layout
    end subroutine

    subroutine c_layout_strided(extents, byte_strides, dtype, layout, order, ierr) &
        bind(c, name='ferry_f_layout_strided')
      import
      type(*), intent(in) :: extents(:), byte_strides(:)
      type(ferry_dtype), intent(in) :: dtype
      type(ferry_layout), intent(out) :: layout
      integer(c_int), intent(in), optional :: order
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine c_layout_subarray(sizes, extents, starts, dtype, layout, order, ierr) &
        bind(c, name='ferry_f_layout_subarray')
      import
      type(*), intent(in) :: sizes(:), extents(:), starts(:)
      type(ferry_dtype), intent(in) :: dtype
      type(ferry_layout), intent(out) :: layout
      integer(c_int), intent(in), optional :: order
      integer(c_int), intent(out), optional :: ierr
    end subroutine
  end interface

contains

  subroutine ferry_layout_strided(extents, byte_strides, dtype, layout, order, ierr)
    type(*), intent(in) :: extents(:), byte_strides(:)
    type(ferry_dtype), intent(in) :: dtype
    type(ferry_layout), intent(out) :: layout
    integer(c_int), intent(in), optional :: order
    integer(c_int), intent(out), optional :: ierr
    call c_layout_strided(extents, byte_strides, dtype, layout, order, ierr)
  end subroutine

  ! starts count from 0.
  subroutine ferry_layout_subarray(sizes, extents, starts, dtype, layout, order, ierr)
    type(*), intent(in) :: sizes(:), extents(:), starts(:)
    type(ferry_dtype), intent(in) :: dtype
    type(ferry_layout), intent(out) :: layout
    integer(c_int), intent(in), optional :: order
    integer(c_int), intent(out), optional :: ierr
    call c_layout_subarray(sizes, extents, starts, dtype, layout, order, ierr)
  end subroutine
end module
