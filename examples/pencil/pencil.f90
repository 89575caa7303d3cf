! The transpose inside a parallel FFT: from pencils that are whole along x to pencils that are whole
! along y, as one batch of array sections. The sides need not divide evenly among the ranks.
program pencil
  use, intrinsic :: iso_fortran_env, only: real64
  use ferry
  implicit none

  integer, parameter :: nx = 37, ny = 26, nz = 11
  type(ferry_comm) :: world, row
  integer :: rows, own_row, wrong

  call ferry_init(world)
  ! Each row of ranks has a share of z, and transposes it alone.
  rows = merge(2, 1, mod(ferry_size(world), 2) == 0 .and. ferry_size(world) > 2)
  own_row = mod(ferry_rank(world), rows)
  call ferry_comm_split(world, color=own_row, key=0, child=row)
  call ferry_all_reduce(world, wrong_cells(share(nz, rows, own_row)), wrong, FERRY_SUM)
  if (ferry_rank(world) == 0) print '(a, i0)', 'cells that are wrong: ', wrong
  call ferry_finalize()
  if (wrong > 0) error stop

contains

  subroutine x_to_y(along_x, along_y)
    complex(real64), target, intent(inout) :: along_x(:, :, :), along_y(:, :, :)
    type(ferry_p2p) :: ops(2, 0:ferry_size(row) - 1)
    integer :: peer, x(2), y(2)

    do peer = 0, ferry_size(row) - 1
      x = share(nx, ferry_size(row), peer)
      y = share(ny, ferry_size(row), peer)
      ops(1, peer) = ferry_p2p_send(along_x(x(1):x(2), :, :), peer)
      ops(2, peer) = ferry_p2p_recv(along_y(:, y(1):y(2), :), peer)
    end do
    call ferry_batch_isend_irecv(row, ops)
  end subroutine

  integer function wrong_cells(z)
    integer, intent(in) :: z(2)
    complex(real64), allocatable :: along_x(:, :, :), along_y(:, :, :)
    integer :: x(2), y(2)

    x = share(nx, ferry_size(row), ferry_rank(row))
    y = share(ny, ferry_size(row), ferry_rank(row))
    allocate (along_x, source=field([1, nx], y, z))
    allocate (along_y(x(1):x(2), ny, z(1):z(2)), source=(0.0_real64, 0.0_real64))
    call x_to_y(along_x, along_y)
    wrong_cells = count(abs(along_y - field(x, [1, ny], z)) > 0)
  end function

  ! The first and last of n cells that go to one of several parts.
  pure function share(n, parts, part)
    integer, intent(in) :: n, parts, part
    integer :: share(2)
    share = [part * n / parts + 1, (part + 1) * n / parts]
  end function

  ! A different value in every cell.
  pure function field(x, y, z)
    integer, intent(in) :: x(2), y(2), z(2)
    complex(real64) :: field(x(1):x(2), y(1):y(2), z(1):z(2))
    integer :: i, j, k

    do concurrent (k = z(1):z(2), j = y(1):y(2), i = x(1):x(2))
      field(i, j, k) = cmplx(i + nx * j, k, real64)
    end do
  end function
end program
