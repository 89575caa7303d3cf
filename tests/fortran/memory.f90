! Arrays from ferry_alloc.
module memory
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  private
  public :: check_memory

contains

  subroutine check_memory()
    call check_field()
    call check_every_type()
    call check_other_types()
    call check_bad_arguments()
  end subroutine

  ! Long enough for the paths of large messages.
  subroutine check_field()
    integer, parameter :: nx = 300, ny = 200
    real(c_double), pointer, contiguous :: u(:, :), next(:, :)
    integer, allocatable :: theirs(:, :)

    call ferry_alloc(u, [nx, ny])
    call ferry_alloc(next, [nx + 2, ny], lower_bounds=[0_c_int64_t, -5_c_int64_t])
    call expect(all(lbound(u) == 1) .and. all(ubound(u) == [nx, ny]), 'default bounds')
    call expect(all(lbound(next) == [0, -5]) .and. all(shape(next) == [nx + 2, ny]), 'given bounds')
    call expect(all(nint(next) == 0), 'new memory is zero')

    u = reshape(values(me, nx * ny), shape(u))
    allocate (theirs, source=reshape(values(left, nx * ny), [nx, ny]))
    call ferry_batch_isend_irecv(world, [ferry_p2p_send(u, right), &
                                         ferry_p2p_recv(next(1:nx, :), left)])
    call expect(all(nint(next(1:nx, :)) == theirs) .and. nint(next(2, -4)) == theirs(2, 2) .and. &
                all(nint(next(0::nx + 1, :)) == 0), 'a message between allocated arrays')
    call ferry_all_reduce(world, u, u, FERRY_SUM)
    call expect(all(nint(u) == reshape(summed_values(last, nx * ny), shape(u))), 'a sum in place')

    call ferry_free(u)
    call ferry_free(next)
    call expect(.not. (associated(u) .or. associated(next)), 'freed pointers are null')
    call ferry_free(u)
  end subroutine

  subroutine check_every_type()
    logical(c_bool), pointer :: flags(:)
    logical, pointer :: mask(:)
    integer(c_int8_t), pointer :: bytes(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :)
    integer(c_int16_t), pointer :: shorts(:)
    integer, pointer :: empty(:, :)
    integer(c_int64_t), pointer :: longs(:)
    real, pointer :: singles(:)
    complex, pointer :: waves(:)
    complex(c_double), pointer :: spectrum(:, :, :)
    type(ferry_value_index), pointer :: best(:)
    integer :: i

    call ferry_alloc(flags, 3)
    call ferry_alloc(mask, 2)
    call ferry_alloc(bytes, [2, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3], [(i, i = 1, 15)])
    call ferry_alloc(shorts, 4, lower_bounds=0)
    call ferry_alloc(empty, [4, 0])
    call ferry_alloc(longs, 1)
    call ferry_alloc(singles, [5])
    call ferry_alloc(waves, [6])
    call ferry_alloc(spectrum, [2, 3, 4])
    call ferry_alloc(best, [2])
    call expect(all([size(flags), size(bytes), ubound(shorts), size(singles), size(waves)] == &
                    [3, 24, 3, 5, 6]), 'the sizes of other types')
    call expect(all(lbound(bytes) == [(i, i = 1, 15)]), 'the bounds of rank 15')
    call expect(associated(empty) .and. all(shape(empty) == [4, 0]), 'an empty array')

    mask = [me == last, .false.]
    call ferry_all_reduce(world, mask, mask, FERRY_BOR)
    call expect(mask(1) .and. .not. mask(2), 'a reduction of logicals')
    longs = me
    spectrum(2, 3, 4) = cmplx(me, 7, c_double)
    best(2) = ferry_value_index(me, 10 + me)
    call ferry_all_reduce(world, longs, longs, FERRY_MAX)
    call ferry_broadcast(world, spectrum, last)
    call ferry_all_reduce(world, best, best, FERRY_MAXLOC)
    call expect(longs(1) == last .and. best(2)%index == 10 + last .and. &
                nint(aimag(sum(spectrum))) == 7 .and. nint(real(spectrum(2, 3, 4))) == last, &
                'collectives on other types')

    call ferry_free(flags)
    call ferry_free(mask)
    call ferry_free(bytes)
    call ferry_free(shorts)
    call ferry_free(empty)
    call ferry_free(longs)
    call ferry_free(singles)
    call ferry_free(waves)
    call ferry_free(spectrum)
    call ferry_free(best)
    call expect(.not. (associated(longs) .or. associated(best)), 'freed pointers of other types')
  end subroutine

  subroutine check_other_types()
    type(c_ptr) :: address
    character(5), pointer :: words(:)

    call ferry_alloc(address, 2 * storage_size(words) / 8)
    call c_f_pointer(address, words, [2])
    if (me == last) words = ['north', 'south']
    call ferry_broadcast(world, words, last)
    call expect(words(2) == 'south', 'an array at an address')
    call ferry_free(address)
    call expect(.not. c_associated(address), 'a freed address is null')
  end subroutine

  subroutine check_bad_arguments()
    real, pointer :: a(:, :), part(:, :)
    integer :: ierr

    call ferry_alloc(a, [2, 3])
    part => a
    call ferry_alloc(part, [2], ierr=ierr)
    call expect_error(ierr, 'extents has 1 entries, but needs 2')
    call expect(.not. associated(part), 'a failure leaves the pointer null')
    call ferry_alloc(part, [2, -1], ierr=ierr)
    call expect_error(ierr, 'extents(2) is -1')
    call ferry_alloc(part, [2, 2], [0], ierr)
    call expect_error(ierr, 'lower_bounds has 1 entries')
    call ferry_alloc(part, [2_c_int64_t**40, 2_c_int64_t**40], ierr=ierr)
    call expect_error(ierr, 'too large')

    part => a(:, 2:)
    call ferry_free(part, ierr)
    call expect_error(ierr, 'did not come from ferry_alloc')
    call expect(associated(part), 'a refusal leaves the pointer alone')
    call ferry_free(a)
  end subroutine
end module
