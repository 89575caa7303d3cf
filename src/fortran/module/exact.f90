! Sums that do not depend on the number of ranks. The terms have been read by the time a call
! returns, so they may be any expression.
module ferry_part_exact
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_sum_exact, ferry_dot_exact

  interface
    subroutine c_sum_exact(comm, terms, sums, request, ierr) bind(c, name='ferry_f_sum_exact')
      include 'comm.inc'
      type(*), intent(in), target :: terms(..)
      type(*), intent(inout), asynchronous, target :: sums(..)
      type(ferry_request), intent(out), optional :: request
    end subroutine

    subroutine c_dot_exact(comm, x, y, dot, request, ierr) bind(c, name='ferry_f_dot_exact')
      include 'comm.inc'
      type(*), intent(in), target :: x(..), y(..)
      real(c_double), intent(inout), asynchronous, target :: dot
      type(ferry_request), intent(out), optional :: request
    end subroutine
  end interface

contains

  ! In array element order, terms has an equally long run for each element of sums.
  subroutine ferry_sum_exact(comm, terms, sums, request, ierr)
    type(ferry_comm), intent(in) :: comm
    type(*), intent(in), target :: terms(..)
    real(c_double), intent(inout), asynchronous, target :: sums(..)
    type(ferry_request), intent(out), optional :: request
    integer(c_int), intent(out), optional :: ierr
    call c_sum_exact(comm, terms, sums, request, ierr)
  end subroutine

  subroutine ferry_dot_exact(comm, x, y, dot, request, ierr)
    type(ferry_comm), intent(in) :: comm
    type(*), intent(in), target :: x(..), y(..)
    real(c_double), intent(inout), asynchronous, target :: dot
    type(ferry_request), intent(out), optional :: request
    integer(c_int), intent(out), optional :: ierr
    call c_dot_exact(comm, x, y, dot, request, ierr)
  end subroutine
end module
