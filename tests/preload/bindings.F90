! A plain MPI program, built once for each of mpif.h, `use mpi` and `use mpi_f08`.
program bindings
  use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
#if defined(BINDING_mpi_f08)
  use mpi_f08
  implicit none
  type(MPI_Comm) :: world, reversed
  type(MPI_Datatype) :: made
#elif defined(BINDING_mpi)
  use mpi
  implicit none
  integer :: world, reversed, made
#else
  implicit none
  include 'mpif.h'
  integer :: world, reversed, made
#endif
  integer, parameter :: most = 8
  integer :: rank, ranks, ierr, level, r, served = 0
  integer :: counts(most), displs(most), ones(most)

  if (command_argument_count() == 0) then
    call MPI_Init(ierr)
  else
    call MPI_Init_thread(MPI_THREAD_FUNNELED, level, ierr)
    call expect(level == MPI_THREAD_FUNNELED, 'thread level')
  end if
  call expect(ierr == MPI_SUCCESS, 'init')
  world = MPI_COMM_WORLD
  call MPI_Comm_rank(world, rank, ierr)
  call MPI_Comm_size(world, ranks, ierr)
  ones = 1
  counts = [(r, r=1, most)]
  displs = [(r*(r - 1)/2, r=1, most)]

  call move_equal_blocks()
  call move_listed_blocks()
  call reduce_integers()
  call reduce_other_types()
  call use_bottom()
  call scan_and_exchange()
  call use_new_communicator()
  call MPI_Finalize(ierr)
  write (error_unit, '(a,i0,a,i0)') 'expects: ', served, ' served, 0 left to MPI, on rank ', rank

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  ! After each collective.
  subroutine gave(right, what)
    logical, intent(in) :: right
    character(*), intent(in) :: what
    call expect(ierr == MPI_SUCCESS .and. right, what)
    served = served + 1
    ierr = -1
  end subroutine

  subroutine move_equal_blocks()
    integer :: own(1), each(ranks), got(ranks), index(ranks)
    index = [(r, r=0, ranks - 1)]
    own = 10*rank + 1
    call MPI_Bcast(own, 1, MPI_INTEGER, ranks - 1, world, ierr)
    call gave(own(1) == 10*ranks - 9, 'bcast')
    each = 100*rank + index
    call MPI_Scatter(each, 1, MPI_INTEGER, own, 1, MPI_INTEGER, 1, world, ierr)
    call gave(own(1) == 100 + rank, 'scatter')
    call MPI_Gather(own, 1, MPI_INTEGER, got, 1, MPI_INTEGER, 0, world, ierr)
    call gave(rank /= 0 .or. all(got == 100 + index), 'gather')
    got = each
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got, 1, MPI_INTEGER, world, ierr)
    call gave(all(got == 101*index), 'allgather')
    call MPI_Alltoall(each, 1, MPI_INTEGER, got, 1, MPI_INTEGER, world, ierr)
    call gave(all(got == 100*index + rank), 'alltoall')
  end subroutine

  subroutine move_listed_blocks()
    integer :: own(rank + 1), whole(ranks*(ranks + 1)/2), got(size(whole))
    whole = [(r, r=1, size(whole))]
    call MPI_Scatterv(whole, counts, displs, MPI_INTEGER, own, size(own), MPI_INTEGER, 1, world, ierr)
    call gave(all(own == displs(rank + 1) + counts(:rank + 1)), 'scatterv')
    got = 0
    call MPI_Gatherv(own, size(own), MPI_INTEGER, got, counts, displs, MPI_INTEGER, 1, world, ierr)
    call gave(all(got == merge(whole, 0, rank == 1)), 'gatherv')
    got = 0
    call MPI_Allgatherv(own, size(own), MPI_INTEGER, got, counts, displs, MPI_INTEGER, world, ierr)
    call gave(all(got == whole), 'allgatherv')
    whole = whole + 100*rank
    call MPI_Alltoallv(whole, ones, displs, MPI_INTEGER, got, ones, counts - 1, MPI_INTEGER, world, ierr)
    call gave(all(got(:ranks) == displs(rank + 1) + 1 + 100*(counts(:ranks) - 1)), 'alltoallv')
  end subroutine

  subroutine reduce_integers()
    integer :: whole(ranks*(ranks + 1)/2), own(1)
    whole = [(r + rank, r=1, size(whole))]
    call MPI_Reduce(whole, own, 1, MPI_INTEGER, MPI_SUM, 1, world, ierr)
    call gave(rank /= 1 .or. own(1) == size(whole), 'reduce')
    call MPI_Reduce_scatter_block(whole, own, 1, MPI_INTEGER, MPI_MAX, world, ierr)
    call gave(own(1) == rank + ranks, 'reduce_scatter_block')
    call MPI_Reduce_scatter(MPI_IN_PLACE, whole, counts, MPI_INTEGER, MPI_MIN, world, ierr)
    call gave(all(whole(:rank + 1) == displs(rank + 1) + counts(:rank + 1)), 'reduce_scatter')
  end subroutine

  subroutine reduce_other_types()
    real(real64) :: x(2)
    complex :: z(1)
    integer(int64) :: wide(1)
    logical :: flags(2)
    x = [0.5_real64, real(rank, real64)]
    call MPI_Allreduce(MPI_IN_PLACE, x, 2, MPI_DOUBLE_PRECISION, MPI_SUM, world, ierr)
    call gave(all(nint(2*x) == [ranks, ranks*(ranks - 1)]), 'double precision')
    x = [-rank, rank + 1]
    call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_2DOUBLE_PRECISION, MPI_MINLOC, world, ierr)
    call gave(all(nint(x) == [1 - ranks, ranks]), 'minloc')
    call MPI_Type_create_f90_real(15, 300, made, ierr)
    x = [rank, -rank]
    call MPI_Allreduce(MPI_IN_PLACE, x, 2, made, MPI_MAX, world, ierr)
    call gave(all(nint(x) == [ranks - 1, 0]), 'selected real kind')
    z = (0, 2)
    call MPI_Allreduce(MPI_IN_PLACE, z, 1, MPI_COMPLEX, MPI_PROD, world, ierr)
    call gave(abs(z(1) - (0, 2)**ranks) < 0.001, 'complex')
    wide = 2_int64**40
    call MPI_Allreduce(MPI_IN_PLACE, wide, 1, MPI_INTEGER8, MPI_SUM, world, ierr)
    call gave(wide(1) == ranks*2_int64**40, 'integer*8')
    flags = [.true., rank == 1]
    call MPI_Allreduce(MPI_IN_PLACE, flags, 2, MPI_LOGICAL, MPI_LAND, world, ierr)
    call gave(flags(1) .and. .not. flags(2), 'logical')
  end subroutine

  subroutine scan_and_exchange()
    integer :: own(most), got(most)
#if defined(BINDING_mpi_f08)
    type(MPI_Datatype) :: types(most)
#else
    integer :: types(most)
#endif
    own = [(10*rank + r, r=1, most)]
    call MPI_Scan(own, got, 1, MPI_INTEGER, MPI_SUM, world, ierr)
    call gave(got(1) == (5*rank + 1)*(rank + 1), 'scan')
    types = MPI_INTEGER
    call MPI_Alltoallw(own, ones, 4*(counts - 1), types, got, ones, 4*(counts - 1), types, world, ierr)
    call gave(all(got(:ranks) == [(10*r + rank + 1, r=0, ranks - 1)]), 'alltoallw')
  end subroutine

  subroutine use_bottom()
    integer, volatile :: far(2)
    integer(MPI_ADDRESS_KIND) :: address(1)
    far = [rank, rank + 7]
    call MPI_Get_address(far, address(1), ierr)
    call MPI_Type_create_hindexed(1, [2], address, MPI_INTEGER, made, ierr)
    call MPI_Type_commit(made, ierr)
    call MPI_Bcast(MPI_BOTTOM, 1, made, 1, world, ierr)
    call gave(all(far == [1, 8]), 'bottom')
    call MPI_Type_free(made, ierr)
  end subroutine

  subroutine use_new_communicator()
    integer :: grid(3, 2)
    call MPI_Comm_split(world, 0, -rank, reversed, ierr)
    grid = rank
    call MPI_Bcast(grid(2, :), 2, MPI_INTEGER, 0, reversed, ierr)
    call gave(all(grid(2, :) == ranks - 1) .and. all(grid(1::2, :) == rank), 'section')
#if defined(BINDING_mpi_f08)
    ierr = MPI_SUCCESS
    call MPI_Barrier(reversed)
#else
    call MPI_Barrier(reversed, ierr)
#endif
    call gave(.true., 'barrier')
    call MPI_Comm_free(reversed, ierr)
    call expect(reversed == MPI_COMM_NULL, 'comm_free')
  end subroutine

end program
