! Communicators, and what a rank can ask about itself.
module communicators
  use, intrinsic :: iso_c_binding
  use checks
  implicit none
  private
  public :: check_communicators

contains

  subroutine check_communicators()
    call check_groups()
    call check_debugging()
    call check_placement()
    call check_preemption()
  end subroutine

  subroutine check_groups()
    type(ferry_comm) :: child, stale
    integer :: translated

    call ferry_comm_split(world, color=0, key=-me, child=child)
    call ferry_comm_translate_rank(child, 0, world, translated)
    call expect(ferry_rank(child) == last - me .and. translated == last, 'split and translate')
    call ferry_comm_set_stream(child, c_null_ptr)
    call ferry_comm_set_stream(child, 0_c_intptr_t)
    stale = child
    call ferry_comm_destroy(child)
    call expect(ferry_is_null(child) .and. ferry_size(stale) == -1, 'a destroyed communicator')

    call ferry_comm_split(world, FERRY_NO_COLOR, 0, child)
    call expect(ferry_is_null(child), 'FERRY_NO_COLOR')
    call ferry_comm_subgroup(world, [last], child)
    call expect(ferry_is_null(child) .neqv. me == last, 'subgroup')
    if (me == last) call ferry_comm_destroy(child)
    if (me == last) then
      call ferry_comm_create_group(world, [last], 0, child)
      call expect(ferry_size(child) == 1, 'create_group')
      call ferry_comm_destroy(child)
    end if
    call ferry_comm_split_blocks(world, 1, child)
    call expect(ferry_size(child) == 1, 'split_blocks')
    call ferry_comm_destroy(child)
  end subroutine

  subroutine check_debugging()
    type(ferry_comm) :: named
    type(ferry_counters) :: own, everywhere
    character(:), allocatable :: text
    character(12) :: name
    integer :: a(5), ierr

    name = 'ocean'
    a = 0
    call ferry_comm_dup(world, named)
    call ferry_comm_set_name(named, name)
    call expect(ferry_comm_name(named) // '|' == 'ocean|', 'a name loses its trailing blanks')
    call ferry_broadcast(named, a, 0)
    call ferry_get_counters(named, 'broadcast', own)
    call ferry_get_counters(operation='broadcast', counters=everywhere)
    call expect(own%calls == 1 .and. own%bytes == 20 .and. everywhere%calls > 1, 'counters')
    call ferry_recent_calls(named, text)
    call expect(index(text, 'broadcast') > 0, 'recent calls: ' // text)
    call ferry_recent_calls(text=text)
    call expect(index(text, 'all_reduce') > 0, 'recent calls everywhere: ' // text)
    call ferry_comm_destroy(named)

    call expect(ferry_operation_name(1) == 'barrier', 'the first operation')
    call expect(ferry_operation_name(1000) == '', 'past the last operation')
    call ferry_set_debug_level(FERRY_DEBUG_DETAIL)
    call expect(ferry_get_debug_level() == FERRY_DEBUG_DETAIL, 'the debug level')
    call ferry_set_debug_level_from_env()
    call expect(ferry_get_debug_level() == FERRY_DEBUG_OFF, 'the debug level from the environment')
    call ferry_set_debug_level(9, ierr)
    call expect_error(ierr, 'level is 9')
    call expect(index(ferry_version(), '.') > 1, 'the version')
  end subroutine

  subroutine check_placement()
    type(ferry_placement) :: placement

    call ferry_get_placement(placement)
    call expect(len(placement%cpus) > 0 .and. verify(placement%cpus, '0123456789,-') == 0, &
                'the list of CPUs: ' // placement%cpus)
    call expect((placement%gpu == '') .eqv. (placement%gpu_ordinal == -1), 'the GPU')
    call ferry_bind_cpus()
  end subroutine

  subroutine check_preemption()
    integer(c_int64_t) :: step, earliest
    logical :: reached
    integer :: ierr

    call ferry_preempt_notify(0.0_c_double, ierr)
    call expect_error(ierr, 'call ferry_preempt_enable first')
    call ferry_preempt_notify(transfer(-1_c_int64_t, 0.0_c_double), ierr)
    call expect_error(ierr, 'nan, but must be 0 or more')
    call ferry_preempt_enable(FERRY_NO_SIGNAL)
    call ferry_reached_sync_point(1, reached)
    call expect(.not. reached, 'no sync point without a notice')
    call ferry_barrier(world)
    if (me == last) call ferry_preempt_notify(60.0_c_double)
    step = 2_c_int64_t**32
    do while (.not. reached)
      step = step + 1
      call ferry_barrier(world)
      call ferry_reached_sync_point(step, reached)
    end do
    call ferry_all_reduce(world, step, earliest, FERRY_MIN)
    call expect(step == earliest, 'all ranks stop at one step')
  end subroutine
end module
