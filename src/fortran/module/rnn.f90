! The shapes and offsets of a recurrent network's parameters.
module ferry_part_rnn
  use, intrinsic :: iso_c_binding
  use ferry_part_errors, only: FERRY_OK
  use ferry_part_strings
  implicit none
  private
  public :: ferry_rnn_params

  integer(c_int), public, parameter :: &
    FERRY_RNN_RELU = 0, &
    FERRY_RNN_TANH = 1, &
    FERRY_RNN_LSTM = 2, &
    FERRY_RNN_GRU = 3

  integer(c_int), public, parameter :: &
    FERRY_RNN_WEIGHT_IH = 0, &
    FERRY_RNN_WEIGHT_HH = 1, &
    FERRY_RNN_BIAS_IH = 2, &
    FERRY_RNN_BIAS_HH = 3

  type, public :: ferry_rnn
    integer(c_int) :: mode, input_size, hidden_size
    integer(c_int) :: layers = 1
    logical :: bidirectional = .false., matrices_first = .false.
  end type

  ! layer, direction and offset count from 0, as PyTorch's names do. shape is in Fortran's order,
  ! so it is PyTorch's reversed.
  type, public :: ferry_rnn_param
    character(:), allocatable :: name
    integer(c_int) :: role, layer, direction
    integer(c_size_t), allocatable :: shape(:)
    integer(c_size_t) :: count, offset
  end type

  type, bind(c) :: c_rnn
    integer(c_size_t) :: size
    integer(c_int) :: mode, layers
    integer(c_size_t) :: input_size, hidden_size
    integer(c_int) :: bidirectional, matrices_first
  end type

  type, bind(c) :: c_rnn_param
    character(kind=c_char) :: name(32)
    integer(c_int) :: role, layer, direction, dims
    integer(c_size_t) :: shape(2), count, offset
    integer(c_int64_t) :: reserved(2)
  end type

  interface
    integer(c_int) function c_rnn_params(rnn, params, capacity, n, count, ierr) &
        bind(c, name='ferry_f_rnn_params')
      import
      type(c_rnn), intent(in) :: rnn
      type(c_rnn_param), intent(out), optional :: params(*)
      integer(c_size_t), value :: capacity
      integer(c_size_t), intent(out), optional :: n, count
      integer(c_int), intent(out), optional :: ierr
    end function
  end interface

contains

  subroutine ferry_rnn_params(rnn, params, count, ierr)
    type(ferry_rnn), intent(in) :: rnn
    type(ferry_rnn_param), allocatable, intent(out), optional :: params(:)
    integer(c_size_t), intent(out), optional :: count
    integer(c_int), intent(out), optional :: ierr
    type(c_rnn) :: network
    type(c_rnn_param), allocatable, target :: listed(:)
    integer(c_size_t) :: n, i

    network = c_rnn(c_sizeof(network), rnn%mode, rnn%layers, rnn%input_size, rnn%hidden_size, &
                    merge(1, 0, rnn%bidirectional), merge(1, 0, rnn%matrices_first))
    if (c_rnn_params(network, capacity=0_c_size_t, n=n, count=count, ierr=ierr) /= FERRY_OK) return
    if (.not. present(params)) return
    allocate (listed(n), params(n))
    if (c_rnn_params(network, listed, n, ierr=ierr) /= FERRY_OK) return
    do i = 1, n
      call convert(listed(i), params(i))
    end do
  end subroutine

  subroutine convert(listed, param)
    type(c_rnn_param), intent(in), target :: listed
    type(ferry_rnn_param), intent(out) :: param

    param%name = string_at(c_loc(listed%name))
    param%role = listed%role
    param%layer = listed%layer
    param%direction = listed%direction
    param%shape = listed%shape(listed%dims:1:-1)
    param%count = listed%count
    param%offset = listed%offset
  end subroutine
end module
