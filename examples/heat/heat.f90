! usage: heat [CELLS [STEPS [CHECKPOINT]]]
!
! Lets a cube of CELLS**3 cells cool until step STEPS. The answer has the same bits on any number of
! ranks. With CHECKPOINT, it resumes from that file if there is one, and SIGTERM to any rank makes
! all ranks stop at one step and write it.
program heat
  use, intrinsic :: iso_fortran_env, only: int64, output_unit, real64
  use ferry
  use heat_checkpoint
  use heat_domain
  use heat_solver
  implicit none

  call run(cells=number_argument(1, 64), steps=number_argument(2, 100), checkpoint=argument(3))

contains

  subroutine run(cells, steps, checkpoint)
    integer, intent(in) :: cells, steps
    character(*), intent(in) :: checkpoint
    real(real64), allocatable, target :: u(:, :, :), spare(:, :, :)
    type(ferry_comm) :: world
    type(domain) :: grid
    integer :: step
    logical :: preempted

    call ferry_init(world)
    grid = new_domain(world, cells)
    step = 0
    call exact_solution(grid, step, u)
    allocate (spare, source=u)
    if (checkpoint /= '') then
      call ferry_preempt_enable()
      call load_checkpoint(checkpoint, grid, step, u)
      if (step > steps) error stop 'heat: the checkpoint is beyond the last step'
    end if
    call announce(world, 'running from step', step)

    preempted = .false.
    do while (step < steps .and. .not. preempted)
      call advance(grid, u, spare)
      step = step + 1
      if (checkpoint /= '') call ferry_reached_sync_point(step, preempted)
    end do

    if (step < steps) then
      call save_checkpoint(checkpoint, grid, step, u)
      call announce(world, 'saved step', step)
    else
      call report(grid, step, u)
    end if
    call ferry_finalize()
  end subroutine

  ! Once it is true of all ranks.
  subroutine announce(comm, news, step)
    type(ferry_comm), intent(in) :: comm
    character(*), intent(in) :: news
    integer, intent(in) :: step

    call ferry_barrier(comm)
    if (ferry_rank(comm) == 0) print '(a, 1x, i0)', news, step
    flush (output_unit)
  end subroutine

  subroutine report(grid, step, u)
    type(domain), intent(in) :: grid
    integer, intent(in) :: step
    real(real64), allocatable, intent(in) :: u(:, :, :)
    real(real64), allocatable :: exact(:, :, :)
    real(real64) :: hottest, error
    integer(int64) :: bits

    call exact_solution(grid, step, exact)
    associate (lo => grid%own%first, hi => grid%own%last)
      associate (found => u(lo(1):hi(1), lo(2):hi(2), lo(3):hi(3)), &
                 wanted => exact(lo(1):hi(1), lo(2):hi(2), lo(3):hi(3)))
        call ferry_all_reduce(grid%comm, maxval(found), hottest, FERRY_MAX)
        call ferry_all_reduce(grid%comm, maxval(abs(found - wanted)), error, FERRY_MAX)
      end associate
    end associate
    bits = checksum(grid, u)
    if (ferry_rank(grid%comm) /= 0) return
    print '(a, i0, a, es23.16e3, a, es8.1e3, a, z8.8)', &
      'step ', step, ': hottest ', hottest, ', error ', error, ', checksum ', bits
  end subroutine

  ! Empty if there is none.
  function argument(position) result(text)
    integer, intent(in) :: position
    character(:), allocatable :: text
    integer :: length

    call get_command_argument(position, length=length)
    allocate (character(length) :: text)
    if (length > 0) call get_command_argument(position, text)
  end function

  integer function number_argument(position, otherwise) result(number)
    integer, intent(in) :: position, otherwise
    character(:), allocatable :: text
    integer :: status

    number = otherwise
    if (position > command_argument_count()) return
    text = argument(position)
    read (text, '(i20)', iostat=status) number
    if (status /= 0 .or. number < 1) error stop 'usage: heat [CELLS [STEPS [CHECKPOINT]]]'
  end function
end program
