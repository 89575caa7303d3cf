! Ferry in programs that use MPI's own modules.
module old_mpi
  use mpi
  use checks
  implicit none
  private
  public :: check_integer_handles

contains

  subroutine check_integer_handles()
    type(ferry_comm) :: everyone, alone
    integer :: total

    call ferry_init_mpi(MPI_COMM_WORLD, everyone)
    call ferry_comm_from_mpi(MPI_COMM_SELF, alone)
    call ferry_all_reduce(everyone, 1, total, FERRY_SUM)
    call expect(total == ranks .and. ferry_size(alone) == 1, 'integer handles')
    call ferry_finalize()
  end subroutine
end module

module new_mpi
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use checks
  implicit none
  private
  public :: check_f08_handles

contains

  ! Lets rank 1 go on, so rank 0's wait ends only if this is called.
  subroutine release_peer(context) bind(c)
    type(c_ptr), value :: context
    logical, pointer :: armed

    call c_f_pointer(context, armed)
    if (armed) call MPI_Send(0, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD)
    armed = .false.
  end subroutine

  subroutine check_f08_handles()
    type(MPI_Comm) :: line
    type(ferry_comm) :: everyone, mirror
    logical, target, save :: armed = .false.
    integer, target :: rank, found
    integer :: neighbours(2)

    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call ferry_init_mpi(MPI_COMM_WORLD, everyone, &
                        ferry_options(120, progress=release_peer, progress_context=c_loc(armed)))
    call begin_checks(everyone)
    call expect(me == rank, 'ranks are those of MPI')
    armed = me == 0
    if (me == 1) call MPI_Recv(found, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call ferry_barrier(world)

    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.false.], .false., line)
    call MPI_Cart_shift(line, 0, 1, neighbours(1), neighbours(2))
    call ferry_comm_from_mpi(mpi_comm=line, comm=mirror)
    neighbours = ferry_peer_from_mpi(neighbours)
    found = -1
    call ferry_batch_isend_irecv(mirror, [ferry_p2p_recv(found, neighbours(1)), &
                                          ferry_p2p_send(rank, neighbours(2))])
    call expect(found == me - 1, 'a shift along a line with ends')
    call expect(ferry_peer_from_mpi(MPI_ANY_SOURCE) == FERRY_ANY_SOURCE, 'MPI_ANY_SOURCE')
    call ferry_finalize()
    call MPI_Comm_free(line)
  end subroutine
end module

! Needs two ranks or more. The failures are checked here because, after a timeout, a program that
! left MPI to Ferry would exit without MPI_Finalize, and its launcher would object.
program with_mpi
  use mpi_f08, only: MPI_Barrier, MPI_COMM_WORLD, MPI_Finalize, MPI_Init
  use checks
  use failed_calls
  use new_mpi
  use old_mpi
  implicit none
  type(ferry_comm) :: everyone
  integer :: ignored

  call MPI_Init()
  call check_f08_handles()
  call check_integer_handles()
  call ferry_init(everyone)
  call begin_checks(everyone)
  call check_failures()
  call MPI_Barrier(MPI_COMM_WORLD)
  call ferry_finalize(ignored)
  call MPI_Finalize()
  call end_checks()
end program
