! Sections of device memory, as OpenACC's host_data passes them. On the stand-in driver, host code
! that touches such an array crashes.
program on_device
  use, intrinsic :: iso_c_binding
  use checks
  implicit none

  interface
    integer(c_int) function cuMemAlloc(address, bytes) bind(c, name='cuMemAlloc_v2')
      import
      type(c_ptr), intent(out) :: address
      integer(c_size_t), value :: bytes
    end function

    integer(c_int) function cuMemcpy(to, from, bytes) bind(c, name='cuMemcpy')
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
    end function

    integer(c_int) function cuCtxSynchronize() bind(c, name='cuCtxSynchronize')
      import
    end function

    integer(c_int) function cuStreamCreate(stream, flags) bind(c, name='cuStreamCreate')
      import
      integer(c_intptr_t), intent(out) :: stream
      integer(c_int), value :: flags
    end function
  end interface

  type, bind(c) :: column
    integer(c_int) :: rows(4), bottom
  end type

  type(column), pointer :: columns(:)
  integer, target :: host(5, 6)
  integer, pointer :: device(:, :)
  type(c_ptr) :: address
  type(ferry_comm) :: everyone, queued
  integer(c_intptr_t) :: stream
  type(ferry_request) :: request
  integer :: ordinal, row, expected(6)

  call ferry_init(everyone)
  call begin_checks(everyone)
  call ferry_use_gpu(ordinal)
  call expect(ordinal >= 0, 'a GPU')
  call expect(cuMemAlloc(address, c_sizeof(host)) == 0, 'cuMemAlloc')
  call c_f_pointer(address, device, shape(host))
  host = spread(values(me, 6), 1, 5)
  call copy(address, c_loc(host))

  call ferry_all_reduce(world, device(1, :), device(2, 6:1:-1), FERRY_SUM, request)
  call ferry_wait(request)
  call ferry_batch_isend_irecv(world, [ferry_p2p_send(device(1, :), right), &
                                       ferry_p2p_recv(device(3, :), left)])
  call ferry_all_gatherv(world, device(1, 1), device(4, :), [(1, row = 1, ranks)])

  call copy(c_loc(host), address)
  call expect(all(host(2, 6:1:-1) == summed_values(last, 6)), 'a collective on device sections')
  call expect(all(host(3, :) == values(left, 6)), 'a batch of device sections')
  call expect(all(host(4, :) == [gathered_values(1, 1), values(me, 6 - ranks) + ranks]), &
              'a device section that is partly written')
  call expect(all(host(1:5:4, :) == spread(values(me, 6), 1, 2)), 'the other rows')

  call c_f_pointer(address, columns, [6])
  call ferry_all_reduce(world, columns(:)%bottom, columns(:)%rows(2), FERRY_MAX, request)
  call ferry_wait(request)
  call copy(c_loc(host), address)
  call expect(all(host(2, :) == values(last, 6)), 'components on the device, with a request')

  call ferry_broadcast(world, address, size(host), FERRY_INT32, root=last)
  call copy(c_loc(host), address)
  call expect(all(host(5, :) == values(last, 6)), 'a device address')

  host = spread(values(me, 6), 1, 5)
  call copy(address, c_loc(host))
  call expect(cuStreamCreate(stream, 1) == 0, 'cuStreamCreate')
  call ferry_comm_create_on_stream(world, stream, queued)
  call ferry_batch_isend_irecv(queued, [ferry_p2p_send(device(1, :), right), &
                                        ferry_p2p_recv(device(3, :), left)])
  if (me == 0) call ferry_send(queued, device(2, 6), last)
  if (me == last) call ferry_recv(queued, device(4, 6), 0)
  call ferry_all_reduce(queued, device(:, 1), device(:, 1), FERRY_MAX)
  call expect(cuCtxSynchronize() == 0, 'cuCtxSynchronize')
  call copy(c_loc(host), address)
  expected = values(left, 6)
  call expect(all(host(3, 2:) == expected(2:)), 'a batch of sections on a stream')
  expected = values(0, 6)
  if (me == last) call expect(host(4, 6) == expected(6), 'a message on a stream')
  expected = values(last, 6)
  call expect(all(host(:, 1) == expected(1)), 'a collective on a stream')
  call ferry_finalize()
  call end_checks()

contains

  subroutine copy(to, from)
    type(c_ptr), intent(in) :: to, from
    call expect(cuMemcpy(to, from, c_sizeof(host)) == 0, 'cuMemcpy')
    call expect(cuCtxSynchronize() == 0, 'cuCtxSynchronize')
  end subroutine
end program
