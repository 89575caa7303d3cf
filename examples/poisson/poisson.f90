! Solves Poisson's equation on a square by conjugate gradients, with the columns dealt out among the
! ranks. Its dot products are exact, so it takes the same steps, and prints the same bits, on any
! number of ranks.
!
!   mpiexec -n 3 poisson
program poisson
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use ferry
  implicit none
  integer, parameter :: n = 96, most_steps = 1000
  real(real64), parameter :: tolerance = 1e-10_real64
  type(ferry_comm) :: world
  real(real64), allocatable :: u(:, :), r(:, :), q(:, :)
  real(real64), allocatable, asynchronous, target :: p(:, :)  ! with a layer of ghost cells
  real(real64) :: rr, previous_rr, first_rr, pq, total
  integer :: rank, ranks, first, last, left, right, i, j, step

  call ferry_init(world)
  rank = ferry_rank(world)
  ranks = ferry_size(world)
  if (ranks > n) error stop 'poisson needs a column for each rank'
  first = rank * n / ranks + 1
  last = (rank + 1) * n / ranks
  left = merge(rank - 1, FERRY_NO_PEER, rank > 0)
  right = merge(rank + 1, FERRY_NO_PEER, rank < ranks - 1)

  allocate (u(n, first:last), r(n, first:last), q(n, first:last), source=0.0_real64)
  allocate (p(0:n + 1, first - 1:last + 1), source=0.0_real64)
  do concurrent (i = 1:n, j = first:last)
    r(i, j) = real(mod(i * j, 7) + 1, real64) / (i + j)
  end do
  p(1:n, first:last) = r
  call ferry_dot_exact(world, r, r, rr)
  first_rr = rr

  do step = 1, most_steps
    call ferry_batch_isend_irecv(world, [ferry_p2p_send(p(:, first), left), ferry_p2p_recv(p(:, last + 1), right), &
                                         ferry_p2p_send(p(:, last), right), ferry_p2p_recv(p(:, first - 1), left)])
    q = 4 * p(1:n, first:last) - (p(0:n - 1, first:last) + p(2:n + 1, first:last)) &
        - (p(1:n, first - 1:last - 1) + p(1:n, first + 1:last + 1))
    call ferry_dot_exact(world, p(1:n, first:last), q, pq)
    u = u + (rr / pq) * p(1:n, first:last)
    r = r - (rr / pq) * q
    previous_rr = rr
    call ferry_dot_exact(world, r, r, rr)
    if (rr < tolerance**2 * first_rr) exit
    p(1:n, first:last) = r + (rr / previous_rr) * p(1:n, first:last)
  end do
  if (step > most_steps) error stop 'poisson did not converge'

  call ferry_sum_exact(world, u, total)
  if (rank == 0) then
    print '(a, i0, a, es23.16, a, z16, a)', 'converged in ', step, ' steps; the solution adds up to', total, &
      ' (', transfer(total, 0_int64), ')'
    print '(a, z16)', 'the residual''s square has the bits ', transfer(rr, 0_int64)
  end if
  deallocate (u, r, q, p)
  call ferry_finalize()
end program
