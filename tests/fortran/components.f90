! A component of a whole allocatable or pointer array, as in p%y, moves the right data and leaves
! the array as it was. gfortran damages such an array if the callee is bind(c).
module components
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  private
  public :: check_components

  type :: pair
    integer :: a = -1, b = -1
  end type

  type :: particle
    integer(c_int64_t) :: id = -1
    integer :: y = -1, v(3) = -1
    type(pair) :: inner = pair()
    character(4) :: label = '....'
  end type

  type :: cell
    type(particle), allocatable :: p(:, :)
  end type

  ! An element for each rank, twice over; `one` has a single element.
  type(particle), allocatable, target :: p(:), q(:), one(:)
  type(c_ptr) :: addresses(3)

contains

  subroutine check_components()
    allocate (p(ranks), q(ranks), one(1))
    addresses = [c_loc(p), c_loc(q), c_loc(one)]
    call check_parents()
    call check_complex_parts()
    call check_collectives()
    call check_collectives_with_counts()
    call check_messages()
    call check_requests()
    call check_layouts()
    call check_lists()
    deallocate (p, q, one)
  end subroutine

  subroutine refill()
    p = particle()
    q = particle()
    one = particle()
    p%y = values(me, ranks)
    one%y = values(me, 1)
  end subroutine

  ! Inputs are in y, and outputs in v(2).
  subroutine expect_only(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    call expect(holds, what)
    call expect(c_associated(addresses(1), c_loc(p)) .and. c_associated(addresses(2), c_loc(q)) &
                .and. c_associated(addresses(3), c_loc(one)), what // ' leaves the arrays in place')
    call expect(all(p%y == values(me, ranks) .and. p%id == -1 .and. q%id == -1 .and. &
                    q%v(1) == -1 .and. q%v(3) == -1), what // ' leaves the other components')
    call refill()
  end subroutine

  subroutine check_parents()
    type(particle), pointer :: every_other(:)
    type(particle), target :: all(6)
    type(cell) :: box
    integer, allocatable :: found(:)

    call refill()
    q%v(2) = values(me, ranks)
    call ferry_broadcast(world, q%v(2), root=last)
    call expect_only(same(q%v(2), values(last, ranks)), 'an allocatable parent')
    call through_dummy(q)
    call expect_only(same(q%v(2), summed_values(last, ranks)), 'a parent that is a dummy')

    all%inner%b = values(me, 6)
    every_other => all(::2)
    call ferry_broadcast(world, every_other%inner%b, root=last)
    call expect(associated(every_other, all(::2)) .and. same(all%inner%a, spread(-1, 1, 6)) .and. &
                same(all%inner%b, merge(values(last, 6), values(me, 6), [1, 0, 1, 0, 1, 0] == 1)), &
                'a nested component of a strided pointer')

    allocate (box%p(0:1, 3))
    box%p%inner = pair(me, 2 * me)
    call ferry_broadcast(world, box%p%inner, root=last)
    found = [box%p%inner%b, box%p%y]
    call expect(same(found, [spread(2 * last, 1, 6), spread(-1, 1, 6)]), 'a parent in a type')

    if (me == last) q%label = 'last'
    call ferry_broadcast(world, q%label, root=last)
    call expect_only(count(q%label == 'last') == ranks, 'strings')
    if (me == last) q%label = 'last'
    call ferry_broadcast(world, q%label(2:3), root=last)
    call expect_only(me == last .or. count(q%label == '.as.') == ranks, 'substrings')
    call expect_only(ferry_dtype_size(ferry_dtype_of(p%y)) == 4, 'ferry_dtype_of')
  end subroutine

  subroutine through_dummy(given)
    type(particle), allocatable, intent(inout) :: given(:)
    call ferry_all_reduce(world, p%y, given%v(2), FERRY_SUM)
  end subroutine

  pure logical function same(a, b)
    integer, intent(in) :: a(:), b(:)
    same = all(a == b)
  end function

  subroutine check_complex_parts()
    complex, allocatable :: z(:)

    allocate (z(3))
    z(:) = values(me, 3) * (1, -1)
    call ferry_all_reduce(world, z%re, z%re, FERRY_SUM)
    associate (imaginary => z(:)%im)  ! gfortran 12 cannot compile the call on z%im itself
      call ferry_broadcast(world, imaginary, root=last)
    end associate
    call expect(same(nint(real(z)), summed_values(last, 3)) .and. &
                same(nint(aimag(z)), -values(last, 3)), 'the parts of complex numbers')
  end subroutine

  subroutine check_collectives()
    call ferry_scatter(world, p%y, one%v(2), last)
    call expect_only(one(1)%v(2) == 1000 * ranks + me + 1, 'scatter')
    call ferry_gather(world, one%y, q%v(2), last)
    call expect_only(me /= last .or. same(q%v(2), gathered_values(1, 1)), 'gather')
    call ferry_all_gather(world, one%y, q%v(2))
    call expect_only(same(q%v(2), gathered_values(1, 1)), 'all_gather')
    call ferry_all_to_all(world, p%y, q%v(2))
    call expect_only(same(q%v(2), gathered_values(me + 1, me + 1)), 'all_to_all')
    call ferry_reduce(world, p%y, q%v(2), FERRY_SUM, last)
    call expect_only(me /= last .or. same(q%v(2), summed_values(last, ranks)), 'reduce')
    call ferry_reduce_scatter(world, p%y, one%v(2), FERRY_SUM)
    call expect_only(one(1)%v(2) == sum(gathered_values(me + 1, me + 1)), 'reduce_scatter')
    call ferry_scan(world, p%y, q%v(2), FERRY_SUM)
    call expect_only(same(q%v(2), summed_values(me, ranks)), 'scan')
    call ferry_exscan(world, p%y, q%v(2), FERRY_SUM)
    call expect_only(me == 0 .or. same(q%v(2), summed_values(me - 1, ranks)), 'exscan')
  end subroutine

  subroutine check_collectives_with_counts()
    type(pair), allocatable, target :: blocks(:)
    integer, pointer :: counts(:)
    integer, target :: found(ranks)
    integer :: i

    allocate (blocks, source=[(pair(i, 1), i = 0, last)])
    call ferry_scatterv(world, p%y, blocks%b, one%v(2), last, blocks%a)
    call expect_only(one(1)%v(2) == 1000 * ranks + me + 1, 'scatterv')
    call ferry_gatherv(world, one%y, q%v(2), blocks%b, last, blocks%a)
    call expect_only(me /= last .or. same(q%v(2), gathered_values(1, 1)), 'gatherv')
    call ferry_all_gatherv(world, one%y, q%v(2), blocks%b, blocks%a)
    call expect_only(same(q%v(2), gathered_values(1, 1)), 'all_gatherv')
    call ferry_all_to_allv(world, p%y, blocks%b, q%v(2), blocks%b, blocks%a, blocks%a)
    call expect_only(same(q%v(2), gathered_values(me + 1, me + 1)), 'all_to_allv')
    call ferry_reduce_scatterv(world, p%y, blocks%b, one%v(2), FERRY_SUM, blocks%a)
    call expect_only(one(1)%v(2) == sum(gathered_values(me + 1, me + 1)), 'reduce_scatterv')
    call ferry_all_gatherv(world, c_loc(one(1)%y), 1, c_loc(found), blocks%b, FERRY_INT32)
    call expect_only(same(found, gathered_values(1, 1)), 'counts beside addresses')

    call aim(counts, blocks)
    call ferry_all_gatherv(world, one%y, q%v(2), counts)
    call expect_only(same(q%v(2), gathered_values(1, 1)), 'counts through a pointer')
    call expect(same(blocks%a, [(i, i = 0, last)]), 'the parent of the counts')
  end subroutine

  ! Out of the caller's sight, so that the compiler does not copy what the pointer names.
  subroutine aim(counts, blocks)
    integer, pointer, intent(out) :: counts(:)
    type(pair), intent(in), target :: blocks(:)
    counts => blocks%b
  end subroutine

  subroutine check_messages()
    integer, asynchronous, target :: plain(ranks)
    type(ferry_request) :: request
    type(ferry_message) :: got

    call ferry_irecv(world, plain, left, request=request)
    call ferry_send(world, p%y, right)
    call ferry_wait(request)
    call ferry_isend(world, plain, left, request=request)
    call ferry_recv(world, q%v(2), right, got=got)
    call ferry_wait(request)
    call expect_only(same(q%v(2), p%y) .and. got%count == ranks, 'send and recv')

    call ferry_irecv(world, plain, left, request=request)
    call ferry_isend(world, p%y, right)
    call ferry_wait(request)
    call ferry_isend(world, plain, left, request=request)
    call ferry_irecv(world, q%v(2), right)
    call ferry_wait(request)
    call expect_only(same(q%v(2), p%y), 'isend and irecv without a request')
  end subroutine

  subroutine check_requests()
    type(ferry_request) :: request

    associate (from => p%y, to => q%v(2))
      call ferry_all_reduce(world, from, to, FERRY_SUM, request)
    end associate
    call ferry_wait(request)
    call expect_only(same(q%v(2), summed_values(last, ranks)), 'associate names with a request')

    q%v(2) = values(me, ranks)
    call broadcast_perhaps_later()
    call expect_only(same(q%v(2), values(last, ranks)), 'an absent request that is handed on')
  end subroutine

  subroutine broadcast_perhaps_later(request)
    type(ferry_request), intent(out), optional :: request
    call ferry_broadcast(world, q(:)%v(2), last, request)
  end subroutine

  subroutine check_layouts()
    type(pair), allocatable :: dimensions(:)
    type(ferry_layout) :: layout
    integer :: packed(2)

    allocate (dimensions(1), source=pair(2, 8))
    call ferry_layout_strided(dimensions%a, dimensions%b, FERRY_INT32, layout)
    call ferry_pack(world, [1, 2, 3], layout, packed)
    call expect(same(packed, [1, 3]), 'a strided layout from components')
    call ferry_layout_destroy(layout)
    call ferry_layout_subarray(dimensions%b, dimensions%a, [1], FERRY_INT32, layout)
    call ferry_pack(world, [1, 2, 3], layout, packed)
    call expect(same(packed, [2, 3]), 'a subarray from components')
    call ferry_layout_destroy(layout)
  end subroutine

  subroutine check_lists()
    type :: layer
      integer(c_int64_t) :: id = -1
      type(ferry_tensor) :: weights
      type(ferry_p2p) :: op
    end type
    type(layer), allocatable :: layers(:)
    real, target :: w(2), flat(2), moved(2)
    integer(c_size_t) :: total
    integer :: device

    allocate (layers(2))
    w = [3, 4]
    layers%weights = [ferry_tensor_of(w(1)), ferry_tensor_of(w(2))]
    call ferry_params_count(layers%weights, total)
    call ferry_params_device(layers%weights, device)
    call ferry_params_verify(world, layers%weights)
    call ferry_params_to_vector(world, layers%weights, flat)
    call ferry_params_from_vector(world, layers%weights, 2 * flat)
    call expect(total == 2 .and. device == FERRY_DEVICE_HOST .and. same(nint(w), [6, 8]), &
                'tensors that are components')

    layers%op = [ferry_p2p_send(w, right), ferry_p2p_recv(moved, left)]
    call ferry_batch_isend_irecv(world, layers%op)
    call expect(same(nint(moved), [6, 8]) .and. all(layers%id == -1), 'a batch that is a component')
  end subroutine
end module
