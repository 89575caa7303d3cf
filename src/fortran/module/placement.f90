! The cores, GPU and NIC that suit this rank.
module ferry_part_placement
  use, intrinsic :: iso_c_binding
  use ferry_part_strings
  implicit none
  private
  public :: ferry_get_placement, ferry_use_gpu, ferry_bind_cpus

  type, public :: ferry_placement
    character(:), allocatable :: cpus, gpu, nic, why, warnings
    integer :: gpu_ordinal = -1, numa_node = -1
  end type

  type, bind(c) :: c_placement
    integer(c_size_t) :: size = 0
    type(c_ptr) :: cpus = c_null_ptr, gpu = c_null_ptr, nic = c_null_ptr
    type(c_ptr) :: why = c_null_ptr, warnings = c_null_ptr
    integer(c_int) :: gpu_ordinal = -1, numa_node = -1
  end type

  interface
    subroutine c_get_placement(placement, ierr) bind(c, name='ferry_f_get_placement')
      import
      type(c_placement), intent(inout) :: placement
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine ferry_use_gpu(ordinal, ierr) bind(c, name='ferry_f_use_gpu')
      import
      integer(c_int), intent(out), optional :: ordinal, ierr
    end subroutine

    subroutine ferry_bind_cpus(ierr) bind(c, name='ferry_f_bind_cpus')
      import
      integer(c_int), intent(out), optional :: ierr
    end subroutine
  end interface

contains

  subroutine ferry_get_placement(placement, ierr)
    type(ferry_placement), intent(out) :: placement
    integer(c_int), intent(out), optional :: ierr
    type(c_placement) :: found

    found%size = c_sizeof(found)
    call c_get_placement(found, ierr)
    placement%cpus = string_at(found%cpus)
    placement%gpu = string_at(found%gpu)
    placement%nic = string_at(found%nic)
    placement%why = string_at(found%why)
    placement%warnings = string_at(found%warnings)
    placement%gpu_ordinal = found%gpu_ordinal
    placement%numa_node = found%numa_node
  end subroutine
end module
