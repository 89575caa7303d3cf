! ferry_alloc and ferry_free for one type, which the including module gives implicitly to names that
! start with b. They are written out for each rank, because gfortran reads a pointer, even an
! undefined one, to pass it to an assumed-rank dummy.
private
public :: ferry_alloc, ferry_free

interface ferry_alloc
  module procedure alloc1, alloc2, alloc3, alloc4, alloc5, alloc6, alloc7, alloc8, alloc9, alloc10
  module procedure alloc11, alloc12, alloc13, alloc14, alloc15
end interface

interface ferry_free
  module procedure free1, free2, free3, free4, free5, free6, free7, free8, free9, free10
  module procedure free11, free12, free13, free14, free15
end interface

contains

subroutine alloc1(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:)
  include 'alloc.inc'
  buffer(l(1):u(1)) => block
end subroutine

subroutine alloc2(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2)) => block
end subroutine

subroutine alloc3(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3)) => block
end subroutine

subroutine alloc4(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4)) => block
end subroutine

subroutine alloc5(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5)) => block
end subroutine

subroutine alloc6(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6)) => block
end subroutine

subroutine alloc7(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), &
      l(7):u(7)) => block
end subroutine

subroutine alloc8(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8)) => block
end subroutine

subroutine alloc9(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8), l(9):u(9)) => block
end subroutine

subroutine alloc10(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8), l(9):u(9), l(10):u(10)) => block
end subroutine

subroutine alloc11(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8), l(9):u(9), l(10):u(10), l(11):u(11)) => block
end subroutine

subroutine alloc12(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8), l(9):u(9), l(10):u(10), l(11):u(11), l(12):u(12)) => block
end subroutine

subroutine alloc13(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8), l(9):u(9), l(10):u(10), l(11):u(11), l(12):u(12), l(13):u(13)) => block
end subroutine

subroutine alloc14(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8), l(9):u(9), l(10):u(10), l(11):u(11), l(12):u(12), l(13):u(13), &
      l(14):u(14)) => block
end subroutine

subroutine alloc15(buffer, extents, lower_bounds, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)
  include 'alloc.inc'
  buffer(l(1):u(1), l(2):u(2), l(3):u(3), l(4):u(4), l(5):u(5), l(6):u(6), l(7):u(7), &
      l(8):u(8), l(9):u(9), l(10):u(10), l(11):u(11), l(12):u(12), l(13):u(13), l(14):u(14), &
      l(15):u(15)) => block
end subroutine

subroutine free1(buffer, ierr)
  pointer :: buffer(:)
  include 'free.inc'
end subroutine

subroutine free2(buffer, ierr)
  pointer :: buffer(:, :)
  include 'free.inc'
end subroutine

subroutine free3(buffer, ierr)
  pointer :: buffer(:, :, :)
  include 'free.inc'
end subroutine

subroutine free4(buffer, ierr)
  pointer :: buffer(:, :, :, :)
  include 'free.inc'
end subroutine

subroutine free5(buffer, ierr)
  pointer :: buffer(:, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free6(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free7(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free8(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free9(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free10(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free11(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free12(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free13(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free14(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine

subroutine free15(buffer, ierr)
  pointer :: buffer(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)
  include 'free.inc'
end subroutine
