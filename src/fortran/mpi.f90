! Ferry inside a program that already uses MPI.
module ferry_part_mpi
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_init_mpi, ferry_comm_from_mpi, ferry_peer_from_mpi

  ! By Fortran's rules for bind(c) types this is mpi_f08's own, so no MPI module is needed here.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  abstract interface
    subroutine progress_hook(argument) bind(c)
      import
      type(c_ptr), value :: argument
    end subroutine
  end interface

  interface ferry_init_mpi
    subroutine init_from_handle(comm, world, timeout_seconds, progress, progress_context, ierr) &
        bind(c, name='ferry_f_init_mpi')
      import
      integer(c_int), value :: comm
      type(ferry_comm), intent(out) :: world
      real(c_double), intent(in), optional :: timeout_seconds
      procedure(progress_hook), optional :: progress
      type(c_ptr), intent(in), optional :: progress_context
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    module procedure init_from_f08
  end interface

  interface ferry_comm_from_mpi
    subroutine comm_from_handle(comm, mirror, ierr) bind(c, name='ferry_f_comm_from_mpi')
      import
      integer(c_int), value :: comm
      type(ferry_comm), intent(out) :: mirror
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    module procedure comm_from_f08
  end interface

  interface
    pure integer(c_int) function c_peer_from_mpi(mpi_peer) bind(c, name='ferry_f_peer_from_mpi')
      import
      integer(c_int), value :: mpi_peer
    end function
  end interface

contains

  subroutine init_from_f08(comm, world, timeout_seconds, progress, progress_context, ierr)
    type(MPI_Comm), intent(in) :: comm
    type(ferry_comm), intent(out) :: world
    real(c_double), intent(in), optional :: timeout_seconds
    procedure(progress_hook), optional :: progress
    type(c_ptr), intent(in), optional :: progress_context
    integer(c_int), intent(out), optional :: ierr
    call init_from_handle(comm%MPI_VAL, world, timeout_seconds, progress, progress_context, ierr)
  end subroutine

  subroutine comm_from_f08(comm, mirror, ierr)
    type(MPI_Comm), intent(in) :: comm
    type(ferry_comm), intent(out) :: mirror
    integer(c_int), intent(out), optional :: ierr
    call comm_from_handle(comm%MPI_VAL, mirror, ierr)
  end subroutine

  elemental integer(c_int) function ferry_peer_from_mpi(mpi_peer)
    integer(c_int), intent(in) :: mpi_peer
    ferry_peer_from_mpi = c_peer_from_mpi(mpi_peer)
  end function
end module
