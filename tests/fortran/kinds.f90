! Arrays carry their own type.
module kinds
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env
  use checks
  implicit none
  private
  public :: check_kinds

  integer, parameter :: long = selected_real_kind(18), ucs4 = selected_char_kind('ISO_10646')

  type :: record
    integer :: id
    character(9) :: label
  end type

contains

  subroutine check_kinds()
    call check_numbers()
    call check_logicals()
    call check_operators()
    call check_bytes()
    call check_string_lengths()
    call check_counts_in_elements()
    call check_empty_and_deep_arrays()
  end subroutine

  subroutine check_numbers()
    integer(int8) :: i8
    integer(int16) :: i16
    integer(int64) :: i64
    real(real32) :: r32
    real(real64) :: r64
    complex(real32) :: c32
    complex(real64) :: c64
    integer :: total

    total = ranks * (ranks + 1) / 2
    call ferry_all_reduce(world, int(-me - 1, int8), i8, FERRY_SUM)
    call ferry_all_reduce(world, int(300 * (me + 1), int16), i16, FERRY_SUM)
    call ferry_all_reduce(world, 2_int64**40 * (me + 1), i64, FERRY_SUM)
    call expect(i8 == -total .and. i16 == 300 * total .and. i64 == 2_int64**40 * total, 'integers')
    call ferry_all_reduce(world, real(me + 1, real32) / 4, r32, FERRY_SUM)
    call ferry_all_reduce(world, real(me + 1, real64) / 4, r64, FERRY_SUM)
    call expect(nint(4 * r32) == total .and. nint(4 * r64) == total, 'reals')
    ! Only a product tells complex numbers from pairs of reals.
    call ferry_all_reduce(world, (0.0_real32, 2.0_real32), c32, FERRY_PROD)
    call ferry_all_reduce(world, (0.0_real64, 2.0_real64), c64, FERRY_PROD)
    call expect(abs(c32 - (0, 2)**ranks) < 0.1 .and. abs(c64 - (0, 2)**ranks) < 0.1, 'complex')
    call expect(ferry_dtype_size(ferry_dtype_of(c64)) == 16, 'dtype_of and dtype_size')
  end subroutine

  subroutine check_logicals()
    logical :: mine(3), found(3)
    logical(c_bool) :: small(3)
    integer :: ierr

    mine = [.true., me == 0, .false.]
    call ferry_all_reduce(world, mine, found, FERRY_BAND)
    call expect(all(found .eqv. [.true., ranks == 1, .false.]), '.and.')
    call ferry_all_reduce(world, mine, found, FERRY_SUM)
    call expect(all(transfer(found, [0]) == transfer([.true., .true., .false.], [0])), &
                'a sum of logicals is .or., and a proper logical')
    call ferry_all_reduce(world, logical(mine, c_bool), small, FERRY_BXOR)
    call expect(all(small .eqv. [mod(ranks, 2) == 1, .true., .false.]), '.neqv. on logical(c_bool)')
    call ferry_all_reduce(world, mine, found, FERRY_AVG, ierr)
    call expect_error(ierr, 'FERRY_AVG is not defined on logicals')
  end subroutine

  subroutine check_operators()
    type(ferry_value_index) :: mine(ranks), best(ranks), own
    type(ferry_op) :: halved
    real(real64) :: total
    integer :: i, ierr

    mine = [(ferry_value_index(abs(me + 1 - i), me), i = 1, ranks)]
    call ferry_all_reduce(world, mine, best(ranks:1:-1), FERRY_MINLOC)
    call expect(all(best(:)%index == [(last - i, i = 0, last)]), 'FERRY_MINLOC')
    call ferry_reduce_scatterv(world, mine, [(1, i = 1, ranks)], own, FERRY_MINLOC)
    call expect(own%index == me, 'FERRY_MINLOC with counts')

    call ferry_op_scaled_sum(0.5_real64, halved)
    call ferry_all_reduce(world, 6.0_real64, total, halved)
    call expect(nint(total) == 3 * ranks, 'a scaled sum')
    call ferry_op_destroy(halved)
    call ferry_op_destroy(halved, ierr)
    call expect_error(ierr, 'has been destroyed')
  end subroutine

  subroutine check_bytes()
    type(record) :: records(0:last)
    real(long) :: third, total
    character(2) :: letters(ranks)
    character(3, ucs4) :: wide
    integer :: rank, ierr

    call ferry_all_gatherv(world, record(me, 'rank'), records, [(1, rank = 0, last)], &
                           out_offsets=[(last - rank, rank = 0, last)])
    call expect(all(records(last:0:-1)%id == [(rank, rank = 0, last)]) .and. &
                all(records(:)%label == 'rank'), 'a derived type, counted in elements')

    third = (me + 1) / 3.0_long
    call ferry_broadcast(world, third, root=0)
    call expect(abs(3 * third - 1) < 1e-18_long, 'extended precision')
    call ferry_all_reduce(world, third, total, FERRY_SUM, ierr)
    call expect_error(ierr, 'no arithmetic on this type or kind')
    call ferry_all_reduce(world, third, total, FERRY_MAXLOC, ierr)
    call expect_error(ierr, 'need elements of type(ferry_value_index)')

    call ferry_all_gather(world, 'r' // achar(iachar('0') + me), letters)
    call expect(all(letters == [('r' // achar(iachar('0') + rank), rank = 0, last)]), 'strings')
    wide = repeat(char(945 + me, ucs4), 3)
    call ferry_broadcast(world, wide, root=0)
    call expect(wide == repeat(char(945, ucs4), 3), 'wide characters')
  end subroutine

  ! gfortran gives these wrong lengths unless the dummy is a string or its procedure is bind(c).
  subroutine check_string_lengths()
    type :: holder
      character(:), allocatable :: text
    end type
    type(holder) :: held
    type(record) :: records(ranks)
    character(2 * ranks + 2) :: line
    character(5, ucs4), asynchronous, target :: wide, heard
    character(:), allocatable :: only_on_root
    type(ferry_message) :: got
    type(ferry_request) :: request
    integer :: rank, ierr

    line = repeat(achar(iachar('a') + me), len(line))
    call ferry_broadcast(world, line(2:3), root=0)
    call expect(line(2:3) == 'aa' .and. line(4:4) == line(1:1), 'a substring')
    held%text = line(:1) // '!'
    call ferry_broadcast(world, held%text, root=0)
    call expect(held%text == 'a!', 'a component of deferred length')

    line = repeat('.', len(line))
    call ferry_all_gatherv(world, trim('xy  '), line(2:2 * ranks + 1), [(2, rank = 1, ranks)])
    call expect(line == '.' // repeat('xy', ranks) // '.', 'strings with counts')
    if (me == 0) only_on_root = line(2:2 * ranks + 1)
    call ferry_scatter(world, only_on_root, line(:2), 0)
    call expect(line(:3) == 'xyy', 'a string that only the root has')
    if (me == 0) call ferry_gather(world, 'ab', line(:2 * ranks), 0)
    if (me /= 0) call ferry_gather(world, 'ab', root=0)
    call expect(me /= 0 .or. line(:2 * ranks) == repeat('ab', ranks), 'a string that is left out')
    call ferry_all_gather(world, line(:2), records, ierr)
    call expect_error(ierr, 'in and out differ in type')

    wide = repeat(char(945, ucs4), 5)
    call ferry_isend(world, wide(:3), right, request=request)
    call ferry_recv(world, heard(:4), left, got=got)
    call ferry_wait(request)
    call expect(got%count == 3 .and. heard(:3) == wide(:3), 'a count of wide characters')
  end subroutine

  subroutine check_counts_in_elements()
    type(record), asynchronous, target :: records(8)
    character(20), asynchronous, target :: line
    type(ferry_message), asynchronous :: got(2)
    type(ferry_request) :: request

    call ferry_batch_isend_irecv(world, [ferry_p2p_recv(records(::2), left, 1, got=got(1)), &
                                         ferry_p2p_recv(line, left, 2, got=got(2))], request)
    call ferry_send(world, [record(1, 'a'), record(2, 'b'), record(3, 'c')], right, 1)
    call ferry_send(world, 'hello', right, 2)
    call ferry_wait(request)
    call expect(got(1)%count == 3 .and. all(records(1:5:2)%id == [1, 2, 3]), 'a count of records')
    call expect(line(:got(2)%count) == 'hello', 'a count of characters')
  end subroutine

  subroutine check_empty_and_deep_arrays()
    integer, allocatable :: none(:, :)
    integer :: deep(3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2)
    character(0) :: no_text

    allocate (none(0, 3))
    call ferry_all_reduce(world, [integer ::], none, FERRY_SUM)
    call ferry_broadcast(world, no_text, root=0)
    deep = reshape(values(me, 6), shape(deep))
    call ferry_all_gather(world, deep(3:2, :, :, :, :, :, :, :, :, :, :, :, :, :, :), none)
    call ferry_broadcast(world, deep(::2, :, :, :, :, :, :, :, :, :, :, :, :, :, :), root=0)
    call expect(all([deep] == merge(values(0, 6), values(me, 6), [1, 0, 1, 1, 0, 1] == 1)), &
                'an array of rank 15')
  end subroutine
end module
