! What the Fortran tests share: the world, data that differs by rank and position, and checks.
module checks
  use, intrinsic :: iso_fortran_env, only: error_unit
  use ferry
  implicit none

  type(ferry_comm), protected :: world
  integer, protected :: me, ranks, left, right, last
  integer, private :: failures = 0

contains

  subroutine begin_checks(comm)
    type(ferry_comm), intent(in) :: comm

    world = comm
    me = ferry_rank(world)
    ranks = ferry_size(world)
    left = modulo(me - 1, ranks)
    right = modulo(me + 1, ranks)
    last = ranks - 1
  end subroutine

  subroutine end_checks()
    if (failures > 0) error stop 'some checks failed'
  end subroutine

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    failures = failures + 1
    write (error_unit, '(a, i0, 2a)') 'FAILED on rank ', me, ': ', what
  end subroutine

  ! status is FERRY_ERR_INVALID unless it is given.
  subroutine expect_error(ierr, words, status)
    integer, intent(in) :: ierr
    character(*), intent(in) :: words
    integer, intent(in), optional :: status
    character(:), allocatable :: text
    integer :: wanted

    text = ferry_last_error()
    wanted = FERRY_ERR_INVALID
    if (present(status)) wanted = status
    call expect(ierr == wanted .and. index(text, words) > 0, &
                'wanted "' // words // '", got ' // ferry_status_name(ierr) // ', "' // text // '"')
  end subroutine

  pure function values(rank, n)
    integer, intent(in) :: rank, n
    integer :: values(n), i
    values = [(1000 * (rank + 1) + i, i = 1, n)]
  end function

  ! Over ranks 0 to rank.
  pure function summed_values(rank, n)
    integer, intent(in) :: rank, n
    integer :: summed_values(n), i
    summed_values = [(500 * (rank + 1) * (rank + 2) + (rank + 1) * i, i = 1, n)]
  end function

  ! Elements from to upto of each rank's values, end to end.
  pure function gathered_values(from, upto)
    integer, intent(in) :: from, upto
    integer :: gathered_values((upto - from + 1) * ranks), rank, i
    gathered_values = [((1000 * (rank + 1) + i, i = from, upto), rank = 0, last)]
  end function
end module
