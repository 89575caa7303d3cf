! Every collective in each of its forms.
module collectives
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  private
  public :: check_collectives

  integer, parameter :: n = 3, untouched = -7
  integer, parameter :: blocking = 1, posted = 2, by_address = 3

  ! The calls use row 1 of in and of out: a strided section if there are two rows.
  integer, allocatable, asynchronous, target :: in(:, :), out(:, :)
  integer :: form, rows
  type(ferry_request) :: request

  type, bind(c) :: span
    integer(c_int) :: first, last, length
  end type

contains

  subroutine join_spans(lower, higher, elements, context) bind(c)
    type(c_ptr), value :: lower, higher, context
    integer(c_size_t), value :: elements
    type(span), pointer :: a(:), b(:)
    if (c_associated(context)) return
    call c_f_pointer(lower, a, [elements])
    call c_f_pointer(higher, b, [elements])
    b%first = a%first
    b%length = a%length + b%length
  end subroutine

  subroutine check_own_operator()
    type(span) :: own(2), joined(2)
    type(ferry_op) :: op
    own = span(me, me, 1)
    call ferry_op_create(join_spans, c_sizeof(own(1)), c_null_ptr, op)
    call ferry_all_reduce(world, own, joined, op)
    call ferry_op_destroy(op)
    call expect(all(joined%first == 0 .and. joined%last == ranks - 1 .and. joined%length == ranks), 'op_create')
  end subroutine

  subroutine check_exact_sums()
    real(c_double) :: x(2, 3), sums(2), dot
    x = reshape([1d100, 1d0, 1d0, 2d0, -1d100, 3d0], shape(x))
    call ferry_sum_exact(world, transpose(x), sums)
    call ferry_dot_exact(world, x(1, :), [1d0, 5d0, 1d0], dot)
    call expect(all(nint([sums, dot]) == ranks*[1, 6, 5]), 'exact sums')
  end subroutine

  subroutine check_collectives()
    call check_own_operator()
    call check_exact_sums()
    do rows = 1, 2
      do form = blocking, merge(by_address, posted, rows == 1)
        call check_broadcast()
        call check_scatter_and_gather()
        call check_all_gather_and_all_to_all()
        call check_reductions()
        call check_scans()
        call check_gathers_of_any_size()
        call check_scatters_of_any_size()
        call check_all_to_allv()
      end do
    end do
    call check_in_place()
    call check_unallocated_away_from_the_root()
    call check_expressions()
  end subroutine

  subroutine prepare(in_size, out_size)
    integer, intent(in) :: in_size, out_size

    if (allocated(in)) deallocate (in, out)
    allocate (in(rows, in_size), out(rows, out_size), source=untouched)
    in(1, :) = values(me, in_size)
  end subroutine

  subroutine verify(name, wanted, root_only)
    character(*), intent(in) :: name
    integer, intent(in) :: wanted(:)
    logical, intent(in), optional :: root_only
    character(40) :: variant

    write (variant, '(a, i0, a, i0)') ' in form ', form, ' with a stride of ', rows
    call expect(ferry_is_null(request) .eqv. form == blocking, name // variant // ' has a request')
    call ferry_wait(request)
    if (present(root_only) .and. me /= last) then
      call expect(all(out == untouched), name // variant // ' writes only on the root')
    else
      call expect(all(out(1, :) == wanted) .and. all(out(2:, :) == untouched), name // variant)
    end if
    call expect(all(in(1, :) == values(me, size(in, 2))), name // variant // ' keeps its input')
  end subroutine

  subroutine check_broadcast()
    call prepare(0, n)
    out(1, :) = values(me, n)
    select case (form)
    case (blocking); call ferry_broadcast(world, out(1, :), last)
    case (posted); call ferry_broadcast(world, out(1, :), last, request)
    case default; call ferry_broadcast(world, c_loc(out), n, FERRY_INT32, last, request)
    end select
    call verify('broadcast', values(last, n))
  end subroutine

  subroutine check_scatter_and_gather()
    call prepare(n * ranks, n)
    select case (form)
    case (blocking); call ferry_scatter(world, in(1, :), out(1, :), last)
    case (posted); call ferry_scatter(world, in(1, :), out(1, :), last, request)
    case default; call ferry_scatter(world, c_loc(in), c_loc(out), n, FERRY_INT32, last, request)
    end select
    call verify('scatter', values(last, n) + n * me)

    call prepare(n, n * ranks)
    select case (form)
    case (blocking); call ferry_gather(world, in(1, :), out(1, :), last)
    case (posted); call ferry_gather(world, in(1, :), out(1, :), last, request)
    case default; call ferry_gather(world, c_loc(in), c_loc(out), n, FERRY_INT32, last, request)
    end select
    call verify('gather', gathered_values(1, n), root_only=.true.)
  end subroutine

  subroutine check_all_gather_and_all_to_all()
    call prepare(n, n * ranks)
    select case (form)
    case (blocking); call ferry_all_gather(world, in(1, :), out(1, :))
    case (posted); call ferry_all_gather(world, in(1, :), out(1, :), request)
    case default
      call ferry_all_gather(world, c_loc(in), c_loc(out), int(n, c_size_t), FERRY_INT32, request)
    end select
    call verify('all_gather', gathered_values(1, n))

    call prepare(n * ranks, n * ranks)
    select case (form)
    case (blocking); call ferry_all_to_all(world, in(1, :), out(1, :))
    case (posted); call ferry_all_to_all(world, in(1, :), out(1, :), request)
    case default; call ferry_all_to_all(world, c_loc(in), c_loc(out), n, FERRY_INT32, request)
    end select
    call verify('all_to_all', gathered_values(n * me + 1, n * me + n))
  end subroutine

  subroutine check_reductions()
    call prepare(n, n)
    select case (form)
    case (blocking); call ferry_reduce(world, in(1, :), out(1, :), FERRY_SUM, last)
    case (posted); call ferry_reduce(world, in(1, :), out(1, :), FERRY_SUM, last, request)
    case default
      call ferry_reduce(world, c_loc(in), c_loc(out), n, FERRY_INT32, FERRY_SUM, last, request)
    end select
    call verify('reduce', summed_values(last, n), root_only=.true.)

    call prepare(n, n)
    select case (form)
    case (blocking); call ferry_all_reduce(world, in(1, :), out(1, :), FERRY_MAX)
    case (posted); call ferry_all_reduce(world, in(1, :), out(1, :), FERRY_MAX, request)
    case default
      call ferry_all_reduce(world, c_loc(in), c_loc(out), n, FERRY_INT32, FERRY_MAX, request)
    end select
    call verify('all_reduce', values(last, n))

    call prepare(n * ranks, n)
    select case (form)
    case (blocking); call ferry_reduce_scatter(world, in(1, :), out(1, :), FERRY_SUM)
    case (posted); call ferry_reduce_scatter(world, in(1, :), out(1, :), FERRY_SUM, request)
    case default
      call ferry_reduce_scatter(world, c_loc(in), c_loc(out), n, FERRY_INT32, FERRY_SUM, request)
    end select
    call verify('reduce_scatter', summed_values(last, n) + n * me * ranks)
  end subroutine

  subroutine check_scans()
    call prepare(n, n)
    select case (form)
    case (blocking); call ferry_scan(world, in(1, :), out(1, :), FERRY_SUM)
    case (posted); call ferry_scan(world, in(1, :), out(1, :), FERRY_SUM, request)
    case default; call ferry_scan(world, c_loc(in), c_loc(out), n, FERRY_INT32, FERRY_SUM, request)
    end select
    call verify('scan', summed_values(me, n))

    call prepare(n, n)
    select case (form)
    case (blocking); call ferry_exscan(world, in(1, :), out(1, :), FERRY_SUM)
    case (posted); call ferry_exscan(world, in(1, :), out(1, :), FERRY_SUM, request)
    case default
      call ferry_exscan(world, c_loc(in), c_loc(out), n, FERRY_INT32, FERRY_SUM, request)
    end select
    call verify('exscan', summed_values(me - 1, n))
  end subroutine

  ! In the calls below, rank r has r + 1 elements. Their blocks lie in reverse order, with gaps.
  pure function counts()
    integer :: counts(ranks), rank
    counts = [(rank + 1, rank = 0, last)]
  end function

  pure function offsets()
    integer(c_int64_t) :: offsets(ranks)
    offsets = offset_of(counts() - 1)
  end function

  elemental integer function offset_of(rank)
    integer, intent(in) :: rank
    offset_of = (last - rank) * (ranks + 1)
  end function

  subroutine check_gathers_of_any_size()
    integer :: wanted(ranks * (ranks + 1)), rank

    wanted = untouched
    do rank = 0, last
      wanted(offset_of(rank) + 1:offset_of(rank) + rank + 1) = values(rank, rank + 1)
    end do

    call prepare(me + 1, size(wanted))
    select case (form)
    case (blocking); call ferry_gatherv(world, in(1, :), out(1, :), counts(), last, offsets())
    case (posted)
      call ferry_gatherv(world, in(1, :), out(1, :), counts(), last, request, offsets())
    case default
      call ferry_gatherv(world, c_loc(in), me + 1, c_loc(out), counts(), FERRY_INT32, last, &
                         request, offsets())
    end select
    call verify('gatherv', wanted, root_only=.true.)

    call prepare(me + 1, size(wanted))
    select case (form)
    case (blocking); call ferry_all_gatherv(world, in(1, :), out(1, :), counts(), offsets())
    case (posted); call ferry_all_gatherv(world, in(1, :), out(1, :), counts(), request, offsets())
    case default
      call ferry_all_gatherv(world, c_loc(in), me + 1, c_loc(out), counts(), FERRY_INT32, request, &
                             offsets())
    end select
    call verify('all_gatherv', wanted)
  end subroutine

  subroutine check_scatters_of_any_size()
    call prepare(ranks * (ranks + 1), me + 1)
    select case (form)
    case (blocking); call ferry_scatterv(world, in(1, :), counts(), out(1, :), last, offsets())
    case (posted)
      call ferry_scatterv(world, in(1, :), counts(), out(1, :), last, request, offsets())
    case default
      call ferry_scatterv(world, c_loc(in), counts(), c_loc(out), me + 1, FERRY_INT32, last, &
                          request, offsets())
    end select
    call verify('scatterv', values(last, me + 1) + offset_of(me))

    call prepare(ranks * (ranks + 1), me + 1)
    select case (form)
    case (blocking)
      call ferry_reduce_scatterv(world, in(1, :), counts(), out(1, :), FERRY_SUM, offsets())
    case (posted)
      call ferry_reduce_scatterv(world, in(1, :), counts(), out(1, :), FERRY_SUM, request, &
                                 offsets())
    case default
      call ferry_reduce_scatterv(world, c_loc(in), counts(), c_loc(out), me + 1, FERRY_INT32, &
                                 FERRY_SUM, request, offsets())
    end select
    call verify('reduce_scatterv', summed_values(last, me + 1) + offset_of(me) * ranks)
  end subroutine

  subroutine check_all_to_allv()
    integer(c_int8_t) :: each(ranks)

    each = int(me + 1, c_int8_t)
    call prepare(ranks * (ranks + 1), (me + 1) * ranks)
    select case (form)
    case (blocking)
      call ferry_all_to_allv(world, in(1, :), counts(), out(1, :), each, in_offsets=offsets())
    case (posted)
      call ferry_all_to_allv(world, in(1, :), counts(), out(1, :), each, request, offsets())
    case default
      call ferry_all_to_allv(world, c_loc(in), counts(), c_loc(out), each, FERRY_INT32, request, &
                             offsets())
    end select
    call verify('all_to_allv', gathered_values(offset_of(me) + 1, offset_of(me) + me + 1))
  end subroutine

  subroutine check_in_place()
    integer :: a(n), table(0:last, n), columns(n, 0:last)

    a = values(me, n)
    call ferry_all_reduce(world, a, a, FERRY_SUM)
    call expect(all(a == summed_values(last, n)), 'all_reduce in place')

    table(me, :) = values(me, n)
    call ferry_all_reduce(world, table(me, n:1:-1), table(me, n:1:-1), FERRY_SUM)
    call expect(all(table(me, :) == summed_values(last, n)), 'all_reduce of a section in place')

    columns(:, me) = values(me, n)
    call ferry_all_gather(world, columns(:, me), columns)
    call expect(all([columns] == gathered_values(1, n)), 'all_gather in place')
  end subroutine

  subroutine check_unallocated_away_from_the_root()
    integer, allocatable :: everyone(:), sizes(:)
    integer :: own

    allocate (everyone(ranks), sizes(ranks), source=1)
    if (me /= 0) deallocate (everyone, sizes)
    call ferry_gatherv(world, 1000 * (me + 1) + 1, everyone, sizes, root=0)
    if (me == 0) call expect(all(everyone == gathered_values(1, 1)), 'gatherv of scalars')
    call ferry_scatter(world, everyone, own, root=0)
    call expect(own == 1000 * (me + 1) + 1, 'scatter of scalars')
    if (me == 0) call ferry_reduce(world, own, everyone(1), FERRY_MAX, root=0)
    if (me /= 0) call ferry_reduce(world, own, op=FERRY_MAX, root=0)
    if (me == 0) call expect(everyone(1) == 1000 * ranks + 1, 'reduce with no out off the root')
  end subroutine

  subroutine check_expressions()
    integer :: a(4), b(2, 2), picked(2), total

    a = values(me, 4)
    call ferry_all_reduce(world, 1, total, FERRY_SUM)
    call expect(total == ranks, 'a constant')
    call ferry_all_reduce(world, 2 * a(1:2), picked, FERRY_SUM)
    call expect(all(picked == 2 * summed_values(last, 2)), 'an expression')
    call ferry_all_reduce(world, (a([4, 1])), picked, FERRY_MIN)
    call expect(all(picked == [1004, 1001]), 'a vector subscript in parentheses')
    b = reshape(a, [2, 2])
    call ferry_all_reduce(world, transpose(b), a, FERRY_MIN)
    call expect(all(a == [1001, 1003, 1002, 1004]), 'a transpose')
  end subroutine
end module
