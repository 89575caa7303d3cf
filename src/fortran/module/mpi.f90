! Ferry inside a program that already uses MPI.

! By Fortran's rules for bind(c) types this is mpi_f08's own, so no MPI module is needed here.
module ferry_part_mpi_f08
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none

  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type
end module

module ferry_part_mpi
  use, intrinsic :: iso_c_binding
  use ferry_part_mpi_f08, only: f08_comm => MPI_Comm  ! which frees that name for the arguments
  use ferry_part_options
  use ferry_part_types
  implicit none
  private
  public :: ferry_init_mpi, ferry_comm_from_mpi, ferry_peer_from_mpi

  interface ferry_init_mpi
    module procedure init_from_handle, init_from_f08
  end interface

  interface ferry_comm_from_mpi
    subroutine comm_from_handle(mpi_comm, comm, ierr) bind(c, name='ferry_f_comm_from_mpi')
      import
      integer(c_int), value :: mpi_comm
      type(ferry_comm), intent(out) :: comm
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    module procedure comm_from_f08
  end interface

  interface
    subroutine c_init_mpi(mpi_comm, options, world, ierr) bind(c, name='ferry_f_init_mpi')
      include 'start.inc'
      integer(c_int), value :: mpi_comm
    end subroutine

    pure integer(c_int) function c_peer_from_mpi(mpi_peer) bind(c, name='ferry_f_peer_from_mpi')
      import
      integer(c_int), value :: mpi_peer
    end function
  end interface

contains

  subroutine init_from_handle(mpi_comm, world, options, ierr)
    integer(c_int), intent(in) :: mpi_comm
    type(ferry_comm), intent(out) :: world
    type(ferry_options), intent(in), optional :: options
    integer(c_int), intent(out), optional :: ierr
    call c_init_mpi(mpi_comm, options_for_c(options), world, ierr)
  end subroutine

  subroutine init_from_f08(mpi_comm, world, options, ierr)
    type(f08_comm), intent(in) :: mpi_comm
    type(ferry_comm), intent(out) :: world
    type(ferry_options), intent(in), optional :: options
    integer(c_int), intent(out), optional :: ierr
    call init_from_handle(mpi_comm%MPI_VAL, world, options, ierr)
  end subroutine

  subroutine comm_from_f08(mpi_comm, comm, ierr)
    type(f08_comm), intent(in) :: mpi_comm
    type(ferry_comm), intent(out) :: comm
    integer(c_int), intent(out), optional :: ierr
    call comm_from_handle(mpi_comm%MPI_VAL, comm, ierr)
  end subroutine

  elemental integer(c_int) function ferry_peer_from_mpi(mpi_peer)
    integer(c_int), intent(in) :: mpi_peer
    ferry_peer_from_mpi = c_peer_from_mpi(mpi_peer)
  end function
end module
