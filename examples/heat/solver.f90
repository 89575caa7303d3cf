! Explicit steps of the heat equation in a cube whose walls are held at zero.
module heat_solver
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use ferry
  use heat_domain
  implicit none
  private
  public :: exact_solution, advance, checksum

  real(real64), parameter :: diffusion = 0.1_real64  ! stable up to 1/6
  real(real64), parameter :: pi = acos(-1.0_real64)
  integer, parameter :: half_waves(3) = [1, 2, 3]

contains

  ! A product of sines, which each step only scales. u gets this rank's box, in a halo of zeros.
  subroutine exact_solution(grid, step, u)
    type(domain), intent(in) :: grid
    integer, intent(in) :: step
    real(real64), allocatable, intent(out) :: u(:, :, :)
    real(real64) :: angles(3), waves(grid%cells, 3), amplitude
    integer :: i, j, k

    angles = half_waves * pi / (grid%cells + 1)
    amplitude = (1 - 4 * diffusion * sum(sin(angles / 2)**2))**step
    do i = 1, grid%cells
      waves(i, :) = sin(i * angles)
    end do
    associate (lo => grid%own%first, hi => grid%own%last)
      allocate (u(lo(1) - 1:hi(1) + 1, lo(2) - 1:hi(2) + 1, lo(3) - 1:hi(3) + 1), source=0.0_real64)
      do concurrent (k = lo(3):hi(3), j = lo(2):hi(2), i = lo(1):hi(1))
        u(i, j, k) = amplitude * waves(i, 1) * waves(j, 2) * waves(k, 3)
      end do
    end associate
  end subroutine

  ! One step. spare is an array like u, and the two change places.
  subroutine advance(grid, u, spare)
    type(domain), intent(in) :: grid
    real(real64), allocatable, asynchronous, target, intent(inout) :: u(:, :, :)
    real(real64), allocatable, intent(inout) :: spare(:, :, :)
    real(real64), allocatable :: previous(:, :, :)
    type(ferry_request) :: halo

    call start_halo_exchange(grid, u, halo)
    call diffuse(box(grid%own%first + 1, grid%own%last - 1), u, spare)
    call ferry_wait(halo)
    call diffuse_faces(grid%own, u, spare)

    call move_alloc(u, previous)
    call move_alloc(spare, u)
    call move_alloc(previous, spare)
  end subroutine

  subroutine start_halo_exchange(grid, u, request)
    type(domain), intent(in) :: grid
    real(real64), allocatable, asynchronous, target, intent(inout) :: u(:, :, :)
    type(ferry_request), intent(out) :: request

    associate (x0 => grid%own%first(1), y0 => grid%own%first(2), z0 => grid%own%first(3), &
               x1 => grid%own%last(1), y1 => grid%own%last(2), z1 => grid%own%last(3))
      call ferry_batch_isend_irecv(grid%comm, [ &
        ferry_p2p_recv(u(x0 - 1, y0:y1, z0:z1), grid%below(1)), &
        ferry_p2p_recv(u(x1 + 1, y0:y1, z0:z1), grid%above(1)), &
        ferry_p2p_recv(u(x0:x1, y0 - 1, z0:z1), grid%below(2)), &
        ferry_p2p_recv(u(x0:x1, y1 + 1, z0:z1), grid%above(2)), &
        ferry_p2p_recv(u(x0:x1, y0:y1, z0 - 1), grid%below(3)), &
        ferry_p2p_recv(u(x0:x1, y0:y1, z1 + 1), grid%above(3)), &
        ferry_p2p_send(u(x0, y0:y1, z0:z1), grid%below(1)), &
        ferry_p2p_send(u(x1, y0:y1, z0:z1), grid%above(1)), &
        ferry_p2p_send(u(x0:x1, y0, z0:z1), grid%below(2)), &
        ferry_p2p_send(u(x0:x1, y1, z0:z1), grid%above(2)), &
        ferry_p2p_send(u(x0:x1, y0:y1, z0), grid%below(3)), &
        ferry_p2p_send(u(x0:x1, y0:y1, z1), grid%above(3))], request)
    end associate
  end subroutine

  ! The parentheses fix the order of the sum, so a cell's bits do not depend on its place in a box.
  pure subroutine diffuse(cells, u, next)
    type(box), intent(in) :: cells
    real(real64), allocatable, intent(in) :: u(:, :, :)
    real(real64), allocatable, intent(inout) :: next(:, :, :)
    real(real64) :: around
    integer :: i, j, k

    do k = cells%first(3), cells%last(3)
      do j = cells%first(2), cells%last(2)
        do i = cells%first(1), cells%last(1)
          around = ((u(i - 1, j, k) + u(i + 1, j, k)) + (u(i, j - 1, k) + u(i, j + 1, k))) &
                   + (u(i, j, k - 1) + u(i, j, k + 1))
          next(i, j, k) = u(i, j, k) + diffusion * (around - 6 * u(i, j, k))
        end do
      end do
    end do
  end subroutine

  pure subroutine diffuse_faces(cells, u, next)
    type(box), intent(in) :: cells
    real(real64), allocatable, intent(in) :: u(:, :, :)
    real(real64), allocatable, intent(inout) :: next(:, :, :)
    logical :: across(3)
    integer :: axis

    do axis = 1, 3
      across = [1, 2, 3] == axis
      call diffuse(box(cells%first, merge(cells%first, cells%last, across)), u, next)
      call diffuse(box(merge(cells%last, cells%first, across), cells%last), u, next)
    end do
  end subroutine

  ! Of every cell's bits and place. A sum of integers is the same in any order, unlike one of reals.
  integer(int64) function checksum(grid, u)
    type(domain), intent(in) :: grid
    real(real64), allocatable, intent(in) :: u(:, :, :)
    integer(int64), parameter :: prime = 2_int64**31 - 1
    integer(int64) :: own, place
    integer :: i, j, k

    own = 0
    do k = grid%own%first(3), grid%own%last(3)
      do j = grid%own%first(2), grid%own%last(2)
        do i = grid%own%first(1), grid%own%last(1)
          place = mod(i + grid%cells * (j + grid%cells * int(k, int64)), prime)
          own = mod(own + place * modulo(transfer(u(i, j, k), own), prime), prime)
        end do
      end do
    end do
    call ferry_all_reduce(grid%comm, own, checksum, FERRY_SUM)
    checksum = mod(checksum, prime)
  end function
end module
