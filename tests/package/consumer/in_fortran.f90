program in_fortran
  use ferry
  implicit none
  type(ferry_comm) :: world
  integer :: mine(1), total(1)

  call ferry_init(world)
  mine = ferry_rank(world) + 20
  call ferry_all_reduce(world, mine, total, FERRY_SUM)
  if (ferry_rank(world) == 0) print '(a, i0)', 'sum ', total
  call ferry_finalize()
end program
