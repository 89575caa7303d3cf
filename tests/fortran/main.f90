! Runs the checks on any number of ranks. With an argument, makes a bad call that has no ierr.
program fortran_test
  use checks
  use collectives
  use communicators
  use components
  use kinds
  use memory
  use messages
  use refusals
  use sections
  use starting
  use training
  implicit none
  type(ferry_comm) :: everyone
  integer :: ierr

  call ferry_barrier(everyone, ierr=ierr)
  call expect_error(ierr, 'call ferry_init first')
  call check_starting()
  call ferry_init(everyone)
  call begin_checks(everyone)
  if (command_argument_count() > 0) call ferry_broadcast(world, ierr, root=99)

  call check_collectives()
  call check_sections()
  call check_components()
  call check_kinds()
  call check_messages()
  call check_memory()
  call check_refusals()
  call check_training()
  call check_communicators()
  call ferry_finalize()
  call end_checks()
end program
