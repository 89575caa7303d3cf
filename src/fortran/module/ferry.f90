! Ferry for Fortran 2018. See ferry-fortran(7).
!
! Arrays reach the C++ files beside this one as C descriptors, in one of two ways, because gfortran
! has no one way that suits every component of an array:
! - To a bind(c) procedure it passes p(:)%y where it lies, but for p%y it moves the base address of
!   an allocatable or pointer p.
! - To any other procedure it passes a copy of either, which is gone on return.
! So a call that is done with its arrays on return goes through a module procedure, and one that
! keeps an array's address must not.
!
! Each interface is spelled out because gfortran 12 passes the wrong kind of descriptor to a
! procedure that is declared with an abstract one.

include 'types.f90'
include 'strings.f90'
include 'errors.f90'
include 'options.f90'
include 'start.f90'
include 'communicators.f90'
include 'mpi.f90'
include 'collectives.f90'
include 'collectives_v.f90'
include 'point_to_point.f90'
include 'blocking.f90'
#ifdef __GFORTRAN__
include 'blocking_strings.f90'
#endif
include 'requests.f90'
include 'layouts.f90'
include 'exact.f90'
include 'alloc.f90'
include 'placement.f90'
include 'debug.f90'
include 'preempt.f90'
include 'params.f90'
include 'rnn.f90'
include 'reducer.f90'

module ferry
  use ferry_part_types
  use ferry_part_errors
  use ferry_part_start
  use ferry_part_communicators
  use ferry_part_mpi
  use ferry_part_collectives
  use ferry_part_collectives_v
  use ferry_part_point_to_point
#ifdef __GFORTRAN__
  ! Before ferry_part_blocking, which would take strings too.
  use ferry_part_blocking_strings
  use ferry_part_blocking_wide_strings
#endif
  use ferry_part_blocking
  use ferry_part_requests
  use ferry_part_layouts
  use ferry_part_exact
  use ferry_part_alloc
  use ferry_part_placement
  use ferry_part_debug
  use ferry_part_preempt
  use ferry_part_params
  use ferry_part_rnn
  use ferry_part_reducer
  implicit none
end module
