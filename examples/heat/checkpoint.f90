! One file for the whole cube, so that a run may resume on any number of ranks. Rank 0 reads and
! writes it, and so needs memory for the whole cube.
module heat_checkpoint
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: real64
  use ferry
  use heat_domain
  implicit none
  private
  public :: save_checkpoint, load_checkpoint

  integer, parameter :: keeper = 0

  ! Fortran can neither rename a file nor force one to disk.
  interface
    integer(c_int) function rename(old, new) bind(c)
      import
      character(kind=c_char), intent(in) :: old(*), new(*)
    end function

    type(c_ptr) function fopen(path, mode) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*), mode(*)
    end function

    integer(c_int) function fileno(stream) bind(c)
      import
      type(c_ptr), value :: stream
    end function

    integer(c_int) function fsync(descriptor) bind(c)
      import
      integer(c_int), value :: descriptor
    end function

    integer(c_int) function fclose(stream) bind(c)
      import
      type(c_ptr), value :: stream
    end function
  end interface

contains

  ! Collective. A crash at any moment leaves either the old checkpoint or the new one.
  subroutine save_checkpoint(path, grid, step, u)
    character(*), intent(in) :: path
    type(domain), intent(in) :: grid
    integer, intent(in) :: step
    real(real64), allocatable, target, intent(inout) :: u(:, :, :)
    real(real64), allocatable, target :: cube(:, :, :)
    integer :: unit

    if (ferry_rank(grid%comm) == keeper) allocate (cube(grid%cells, grid%cells, grid%cells))
    call move_boxes(grid, u, cube, saving=.true.)
    if (.not. allocated(cube)) return

    open (newunit=unit, file=path // '.part', access='stream', status='replace', action='write')
    write (unit) grid%cells, step, cube
    close (unit)
    call force_to_disk(path // '.part')
    if (rename(path // '.part' // c_null_char, path // c_null_char) /= 0) then
      error stop 'heat: cannot replace ' // path
    end if
  end subroutine

  ! Collective. Leaves step and u alone if there is no such file.
  subroutine load_checkpoint(path, grid, step, u)
    character(*), intent(in) :: path
    type(domain), intent(in) :: grid
    integer, intent(inout) :: step
    real(real64), allocatable, target, intent(inout) :: u(:, :, :)
    real(real64), allocatable, target :: cube(:, :, :)
    integer :: unit, cells
    logical :: found

    if (ferry_rank(grid%comm) == keeper) inquire (file=path, exist=found)
    call ferry_broadcast(grid%comm, found, root=keeper)
    if (.not. found) return

    if (ferry_rank(grid%comm) == keeper) then
      open (newunit=unit, file=path, access='stream', status='old', action='read')
      read (unit) cells, step
      if (cells /= grid%cells) error stop 'heat: ' // path // ' is not of a cube of this size'
      allocate (cube(cells, cells, cells))
      read (unit) cube
      close (unit)
    end if
    call ferry_broadcast(grid%comm, step, root=keeper)
    call move_boxes(grid, u, cube, saving=.false.)
  end subroutine

  ! Between each rank's u and the keeper's cube, in one batch.
  subroutine move_boxes(grid, u, cube, saving)
    type(domain), intent(in) :: grid
    real(real64), allocatable, target, intent(inout) :: u(:, :, :), cube(:, :, :)
    logical, intent(in) :: saving
    type(ferry_p2p), allocatable :: ops(:)
    integer :: rank

    allocate (ops(0:merge(ferry_size(grid%comm), 0, allocated(cube))))
    ops(0) = box_transfer(u, grid%own, keeper, sends=saving)
    do rank = 0, size(ops) - 2
      ops(rank + 1) = box_transfer(cube, box_of(grid, rank), rank, sends=.not. saving)
    end do
    call ferry_batch_isend_irecv(grid%comm, ops)
  end subroutine

  type(ferry_p2p) function box_transfer(array, cells, peer, sends) result(op)
    real(real64), allocatable, target, intent(inout) :: array(:, :, :)
    type(box), intent(in) :: cells
    integer, intent(in) :: peer
    logical, intent(in) :: sends

    associate (lo => cells%first, hi => cells%last)
      if (sends) then
        op = ferry_p2p_send(array(lo(1):hi(1), lo(2):hi(2), lo(3):hi(3)), peer)
      else
        op = ferry_p2p_recv(array(lo(1):hi(1), lo(2):hi(2), lo(3):hi(3)), peer)
      end if
    end associate
  end function

  subroutine force_to_disk(path)
    character(*), intent(in) :: path
    type(c_ptr) :: stream

    stream = fopen(path // c_null_char, 'r+' // c_null_char)
    if (.not. c_associated(stream)) error stop 'heat: cannot open ' // path
    if (fsync(fileno(stream)) /= 0) error stop 'heat: cannot write ' // path
    if (fclose(stream) /= 0) error stop 'heat: cannot close ' // path
  end subroutine
end module
