! Sections move the right elements and no others. This file is always optimised, because that is
! when a compiler may assume that a wait does not change an array.
module sections
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use checks
  implicit none
  private
  public :: check_sections

  type :: particle
    real(real64) :: x
    integer :: y, v(3)
  end type

contains

  subroutine check_sections()
    integer :: round

    call check_reversed_broadcast()
    call check_components()
    call check_polymorphic()
    call check_complex_parts()
    call check_substrings()
    call check_short_message()
    call check_many_requests()
    do round = 1, 200
      call check_random_section(round)
    end do
  end subroutine

  subroutine check_reversed_broadcast()
    integer :: a(8, 4), wanted(8, 4), of_root(8, 4)

    a = reshape(values(me, 32), shape(a))
    of_root = reshape(values(last, 32), shape(a))
    wanted = a
    wanted(8:2:-3, 2:4) = of_root(8:2:-3, 2:4)
    call ferry_broadcast(world, a(8:2:-3, 2:4), root=last)
    call expect(all(a == wanted), 'a reversed section')
  end subroutine

  ! A copy would be gone, and its memory scribbled on, before the other rank posts its side.
  subroutine scribble()
    integer, allocatable, volatile :: heap(:)
    integer, volatile :: stack(4096)
    integer :: length

    stack = -1
    do length = 1, 32
      allocate (heap(length), source=-1)
      deallocate (heap)
    end do
    call ferry_barrier(world)
  end subroutine

  subroutine check_components()
    type(particle), allocatable, asynchronous, target :: p(:)
    type(particle), asynchronous, target :: fixed(5)
    integer, pointer :: ys(:)
    type(ferry_request) :: requests(2)

    allocate (p(5), source=particle(0.5_real64, 0, -3))
    fixed = p
    fixed(:)%y = values(me, 5)
    call ferry_irecv(world, p(:)%y, left, request=requests(1))
    call scribble()
    call ferry_isend(world, fixed(5:1:-1)%y, right, request=requests(2))
    call ferry_wait_all(requests)
    call expect(all(p(5:1:-1)%y == values(left, 5)), 'p(:)%y from a message')

    ys => fixed(:)%y
    call ferry_all_reduce(world, ys, p(:)%v(2), FERRY_SUM, requests(1))
    call scribble()
    call ferry_wait(requests(1))
    call expect(all(p(:)%v(2) == summed_values(last, 5)), 'p(:)%v(2) from a collective')
    call expect(all(nint(2 * p(:)%x) == 1 .and. p(:)%v(1) == -3 .and. p(:)%v(3) == -3), &
                'the other components')

    call ferry_broadcast(world, fixed(1:5:2), root=last)
    call expect(all(fixed(:)%y == merge(values(last, 5), values(me, 5), [1, 0, 1, 0, 1] == 1)), &
                'every other element of a derived type')
  end subroutine

  subroutine check_polymorphic()
    class(particle), allocatable :: p(:)

    allocate (p(3), source=particle(0.5_real64, me, 0))
    select type (p)
    type is (particle)
      call ferry_broadcast(world, p(::2), root=last)
    end select
    call expect(all(p(:)%y == [last, me, last]), 'a polymorphic array inside select type')
    call ferry_broadcast(world, p, root=0)
    call expect(all(p(:)%y == [last, 0, last]), 'a polymorphic array in a blocking call')
  end subroutine

  subroutine check_complex_parts()
    complex(real32), allocatable, asynchronous, target :: z(:)
    type(ferry_request) :: request

    allocate (z, source=cmplx(values(me, 4), 0, real32))
    call ferry_batch_isend_irecv(world, [ferry_p2p_send(z(:)%re, right), &
                                         ferry_p2p_recv(z(:)%im, left)], request)
    call scribble()
    call ferry_wait(request)
    call expect(all(nint(real(z)) == values(me, 4) .and. nint(aimag(z)) == values(left, 4)), &
                'z%re into z%im')

    call ferry_all_reduce(world, z(:)%re, z(:)%re, FERRY_SUM, request)
    call scribble()
    call ferry_wait(request)
    call expect(all(nint(real(z)) == summed_values(last, 4) .and. &
                    nint(aimag(z)) == values(left, 4)), 'z%re in place')
  end subroutine

  subroutine check_substrings()
    character(5), asynchronous, target :: words(3)
    type(ferry_request) :: request

    words = '.....'
    if (me == 0) words = ['alpha', 'gamma', 'delta']
    call ferry_broadcast(world, words(3:1:-2)(2:3), 0, request)
    call ferry_wait(request)
    if (me /= 0) call expect(all(words == ['.lp..', '.....', '.el..']), 'substrings')
  end subroutine

  subroutine check_short_message()
    integer, asynchronous, target :: a(2, 5)
    type(ferry_message), asynchronous :: got
    type(ferry_request) :: request

    a = 0
    call ferry_irecv(world, a(2, :), left, 4, got, request)
    call ferry_send(world, values(me, 3), right, 4)
    call ferry_wait(request)
    call expect(got%count == 3 .and. all(a(2, :) == [values(left, 3), 0, 0]) .and. &
                all(a(1, :) == 0), 'a message that is shorter than its section')
  end subroutine

  ! Each way of finishing a request unpacks its section.
  subroutine check_many_requests()
    integer, asynchronous, target :: a(9, 4)
    type(ferry_request) :: requests(9)
    integer :: row, finished
    logical :: done

    do row = 1, 9
      a(row, :) = row * values(me, 4)
      call ferry_all_reduce(world, a(row, :), a(row, :), FERRY_SUM, requests(row))
    end do
    call ferry_wait(requests(9))
    done = .false.
    do while (.not. done)
      call ferry_test(requests(1), done)
    end do
    call ferry_wait_for(requests(8), 600.0_real64, done)
    call ferry_wait_all(requests(2:6:2))
    do row = 1, 3
      call ferry_wait_any(requests, finished)
      call expect(any(finished == [3, 5, 7]), 'wait_any counts from 1')
    end do
    call ferry_wait_any(requests, finished)
    call expect(finished == 0 .and. all(ferry_is_null(requests)), 'wait_any with none left')
    do row = 1, 9
      call expect(all(a(row, :) == row * summed_values(last, 4)), 'a row of many')
    end do
  end subroutine

  ! The same on all ranks; some sections are empty, and some contiguous.
  subroutine draw_triplets(seed, extents, from, upto, by)
    integer, intent(in) :: seed, extents(3)
    integer, intent(out) :: from(3), upto(3), by(3)
    integer(int64) :: state
    integer :: draws(9), i

    state = 7919 * seed
    do i = 1, size(draws)
      state = mod(state * 48271, 2147483647_int64)
      draws(i) = int(state / 256)
    end do
    from = 1 + mod(draws(1:3), extents)
    upto = 1 + mod(draws(4:6), extents)
    by = sign(1 + mod(draws(7:9), 3), upto - from)
    if (mod(seed, 16) == 0) by(2) = -by(2)
  end subroutine

  subroutine check_random_section(seed)
    integer, intent(in) :: seed
    integer, dimension(12, 5, 4), asynchronous, target :: mine, found
    integer, dimension(12, 5, 4) :: theirs, wanted
    integer :: f(3), u(3), b(3)
    type(ferry_request) :: request
    character(30) :: what

    write (what, '(a, i0)') 'the section of seed ', seed
    call draw_triplets(seed, shape(mine), f, u, b)
    mine = reshape(values(me, size(mine)), shape(mine))
    found = 0
    wanted = 0
    associate (from => mine(f(1):u(1):b(1), f(2):u(2):b(2), f(3):u(3):b(3)), &
               to => found(f(1):u(1):b(1), f(2):u(2):b(2), f(3):u(3):b(3)))
      if (mod(seed, 2) == 0) then
        theirs = reshape(summed_values(last, size(mine)), shape(mine))
        call ferry_all_reduce(world, from, to, FERRY_SUM, request)
      else
        theirs = reshape(values(left, size(mine)), shape(mine))
        call ferry_irecv(world, to, left, request=request)
        call ferry_send(world, from, right)
      end if
    end associate
    call ferry_wait(request)
    wanted(f(1):u(1):b(1), f(2):u(2):b(2), f(3):u(3):b(3)) = &
      theirs(f(1):u(1):b(1), f(2):u(2):b(2), f(3):u(3):b(3))
    call expect(all(found == wanted), what)
  end subroutine
end module
