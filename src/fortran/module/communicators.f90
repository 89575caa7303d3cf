! Making, naming and ending communicators.
module ferry_part_communicators
  use, intrinsic :: iso_c_binding
  use ferry_part_strings
  use ferry_part_types
  implicit none
  private
  public :: ferry_rank, ferry_size
  public :: ferry_comm_split, ferry_comm_dup, ferry_comm_subgroup, ferry_comm_split_blocks
  public :: ferry_comm_create_group, ferry_comm_create_on_stream
  public :: ferry_comm_destroy, ferry_comm_translate_rank, ferry_comm_set_stream
  public :: ferry_comm_set_name, ferry_comm_name, ferry_comm_set_timeout
  public :: ferry_comm_status, ferry_comm_abort, ferry_comm_shrink, ferry_monitored_barrier

  ! A CUDA stream is an address to OpenACC and CUDA C, and an integer to CUDA Fortran.
  interface ferry_comm_set_stream
    subroutine set_stream(comm, cuda_stream, ierr) bind(c, name='ferry_f_comm_set_stream')
      import
      type(ferry_comm), intent(in) :: comm
      type(c_ptr), value :: cuda_stream
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    module procedure set_stream_from_integer
  end interface

  interface ferry_comm_create_on_stream
    subroutine create_on_stream(parent, cuda_stream, child, ierr) &
        bind(c, name='ferry_f_comm_create_on_stream')
      include 'child.inc'
      type(c_ptr), value :: cuda_stream
    end subroutine

    module procedure create_on_stream_from_integer
  end interface

  interface
    pure integer(c_int) function ferry_rank(comm) bind(c, name='ferry_f_rank')
      import
      type(ferry_comm), intent(in) :: comm
    end function

    pure integer(c_int) function ferry_size(comm) bind(c, name='ferry_f_size')
      import
      type(ferry_comm), intent(in) :: comm
    end function

    subroutine ferry_comm_split(parent, color, key, child, ierr) bind(c, name='ferry_f_comm_split')
      include 'child.inc'
      integer(c_int), value :: color, key
    end subroutine

    subroutine ferry_comm_dup(parent, child, ierr) bind(c, name='ferry_f_comm_dup')
      include 'child.inc'
    end subroutine

    subroutine c_comm_subgroup(parent, ranks, n, child, ierr) bind(c, name='ferry_f_comm_subgroup')
      include 'child.inc'
      integer(c_int), intent(in) :: ranks(*)
      integer(c_size_t), value :: n
    end subroutine

    subroutine c_comm_create_group(parent, ranks, n, tag, child, ierr) &
        bind(c, name='ferry_f_comm_create_group')
      include 'child.inc'
      integer(c_int), intent(in) :: ranks(*)
      integer(c_size_t), value :: n
      integer(c_int), value :: tag
    end subroutine

    subroutine ferry_comm_split_blocks(parent, block_size, child, ierr) &
        bind(c, name='ferry_f_comm_split_blocks')
      include 'child.inc'
      integer(c_int), value :: block_size
    end subroutine

    subroutine ferry_comm_shrink(parent, child, ierr) bind(c, name='ferry_f_comm_shrink')
      include 'child.inc'
    end subroutine

    subroutine ferry_comm_destroy(comm, ierr) bind(c, name='ferry_f_comm_destroy')
      import
      type(ferry_comm), intent(inout) :: comm
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine ferry_comm_translate_rank(from, rank, to, translated, ierr) &
        bind(c, name='ferry_f_comm_translate_rank')
      import
      type(ferry_comm), intent(in) :: from, to
      integer(c_int), value :: rank
      integer(c_int), intent(out) :: translated
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine ferry_comm_set_name(comm, name, ierr) bind(c, name='ferry_f_comm_set_name')
      include 'comm.inc'
      character(*, c_char), intent(in) :: name
    end subroutine

    type(c_ptr) function c_comm_name(comm) bind(c, name='ferry_comm_name')
      import
      type(c_ptr), value :: comm
    end function

    subroutine ferry_comm_set_timeout(comm, seconds, ierr) bind(c, name='ferry_f_comm_set_timeout')
      include 'comm.inc'
      real(c_double), value :: seconds
    end subroutine

    integer(c_int) function ferry_comm_status(comm) bind(c, name='ferry_f_comm_status')
      import
      type(ferry_comm), intent(in) :: comm
    end function

    subroutine ferry_comm_abort(comm, reason, ierr) bind(c, name='ferry_f_comm_abort')
      include 'comm.inc'
      character(*, c_char), intent(in), optional :: reason
    end subroutine

    subroutine ferry_monitored_barrier(comm, seconds, ierr) &
        bind(c, name='ferry_f_monitored_barrier')
      include 'comm.inc'
      real(c_double), intent(in), optional :: seconds
    end subroutine
  end interface

contains

  subroutine ferry_comm_subgroup(parent, ranks, child, ierr)
    type(ferry_comm), intent(in) :: parent
    integer(c_int), intent(in), contiguous :: ranks(:)
    type(ferry_comm), intent(out) :: child
    integer(c_int), intent(out), optional :: ierr
    call c_comm_subgroup(parent, ranks, size(ranks, kind=c_size_t), child, ierr)
  end subroutine

  subroutine ferry_comm_create_group(parent, ranks, tag, child, ierr)
    type(ferry_comm), intent(in) :: parent
    integer(c_int), intent(in), contiguous :: ranks(:)
    integer(c_int), intent(in) :: tag
    type(ferry_comm), intent(out) :: child
    integer(c_int), intent(out), optional :: ierr
    call c_comm_create_group(parent, ranks, size(ranks, kind=c_size_t), tag, child, ierr)
  end subroutine

  subroutine set_stream_from_integer(comm, cuda_stream, ierr)
    type(ferry_comm), intent(in) :: comm
    integer(c_intptr_t), intent(in) :: cuda_stream
    integer(c_int), intent(out), optional :: ierr
    call set_stream(comm, transfer(cuda_stream, c_null_ptr), ierr)
  end subroutine

  subroutine create_on_stream_from_integer(parent, cuda_stream, child, ierr)
    type(ferry_comm), intent(in) :: parent
    integer(c_intptr_t), intent(in) :: cuda_stream
    type(ferry_comm), intent(out) :: child
    integer(c_int), intent(out), optional :: ierr
    call create_on_stream(parent, transfer(cuda_stream, c_null_ptr), child, ierr)
  end subroutine

  function ferry_comm_name(comm) result(name)
    type(ferry_comm), intent(in) :: comm
    character(:), allocatable :: name
    name = string_at(c_comm_name(comm%handle))
  end function
end module
