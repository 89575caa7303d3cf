! Cuts a cube of cells into one box for each rank.
module heat_domain
  use ferry
  implicit none
  private
  public :: new_domain, box_of

  ! Cells from first to last along each axis, numbered across the whole cube.
  type, public :: box
    integer :: first(3), last(3)
  end type

  type, public :: domain
    type(ferry_comm) :: comm
    integer :: cells               ! along each side of the cube
    integer :: parts(3)            ! boxes along each axis
    type(box) :: own
    integer :: below(3), above(3)  ! this rank's neighbours, or FERRY_NO_PEER
  end type

contains

  type(domain) function new_domain(comm, cells) result(grid)
    type(ferry_comm), intent(in) :: comm
    integer, intent(in) :: cells
    integer :: rank, place(3)

    rank = ferry_rank(comm)
    grid%comm = comm
    grid%cells = cells
    grid%parts = three_factors(ferry_size(comm))
    if (any(grid%parts > cells)) error stop 'heat: too few cells for so many ranks'
    grid%own = box_of(grid, rank)
    place = place_of(grid%parts, rank)
    grid%below = merge(rank - rank_strides(grid%parts), FERRY_NO_PEER, place > 0)
    grid%above = merge(rank + rank_strides(grid%parts), FERRY_NO_PEER, place < grid%parts - 1)
  end function

  pure type(box) function box_of(grid, rank)
    type(domain), intent(in) :: grid
    integer, intent(in) :: rank
    integer :: place(3)

    place = place_of(grid%parts, rank)
    box_of = box(place * grid%cells / grid%parts + 1, (place + 1) * grid%cells / grid%parts)
  end function

  pure function place_of(parts, rank) result(place)
    integer, intent(in) :: parts(3), rank
    integer :: place(3)
    place = mod(rank / rank_strides(parts), parts)
  end function

  pure function rank_strides(parts) result(strides)
    integer, intent(in) :: parts(3)
    integer :: strides(3)
    strides = [1, parts(1), parts(1) * parts(2)]
  end function

  ! Gives each prime factor, largest first, to the axis with the fewest parts.
  pure function three_factors(ranks) result(parts)
    integer, intent(in) :: ranks
    integer :: parts(3), rest, factor, axis, divisor

    parts = 1
    rest = ranks
    do factor = ranks, 2, -1
      if (any(mod(factor, [(divisor, divisor = 2, int(sqrt(real(factor))))]) == 0)) cycle
      do while (mod(rest, factor) == 0)
        axis = minloc(parts, dim=1, back=.true.)
        parts(axis) = parts(axis) * factor
        rest = rest / factor
      end do
    end do
  end function
end module
