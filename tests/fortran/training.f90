! Parameters and the reducer. The expected values are PyTorch's, with positions counted from 1.
module training
  use, intrinsic :: iso_c_binding
  use, intrinsic :: ieee_arithmetic
  use checks
  implicit none
  private
  public :: check_training

  type :: hook_log
    integer :: ended = 0, done = 0, members = 0
  end type

contains

  subroutine check_training()
    call check_vector()
    call check_views()
    call check_verify()
    call check_rnn()
    call check_bucket_assignment()
    if (ranks == 3) call check_unused_gradients()
    call check_compression()
    call check_hooks()
    call check_hook_on_section()
  end subroutine

  subroutine check_vector()
    real, target :: w(2, 3), b(2)
    real(c_double), target :: vector(9)
    type(ferry_tensor) :: params(2)
    integer(c_size_t) :: total
    integer :: device, ierr

    w = reshape([1, 2, 3, 4, 5, 6], shape(w))
    b = [7, 8]
    vector = -1
    params = [ferry_tensor_of(w, 'w'), ferry_tensor_of(b)]
    call ferry_params_count(params, total)
    call ferry_params_device(params, device)
    call expect(total == 8 .and. device == FERRY_DEVICE_HOST, 'the count and device of parameters')
    call ferry_params_to_vector(world, params, vector)
    call expect(all(nint(vector) == [1, 2, 3, 4, 5, 6, 7, 8, -1]), 'parameters to a vector')
    call ferry_params_from_vector(world, params, 2 * vector)
    call expect(nint(w(2, 3)) == 12 .and. all(nint(b) == [14, 16]), 'parameters from a vector')
    call ferry_params_to_vector(world, params(2:1:-1), c_loc(vector), 9, FERRY_FLOAT64)
    call ferry_params_from_vector(world, params, c_loc(vector), 9, FERRY_FLOAT64)
    call expect(nint(w(1, 1)) == 14 .and. all(nint(b) == [10, 12]), 'a vector by its address')

    call ferry_params_to_vector(world, params, vector(:7), ierr)
    call expect_error(ierr, 'ferry_params_to_vector')
    call ferry_params_count([params, ferry_tensor_of(w(1, :))], total, ierr)
    call expect_error(ierr, 'params(3): array is a strided section, but must be contiguous')
  end subroutine

  subroutine check_views()
    real, target :: vector(8), other(8)
    real, pointer :: w(:, :)
    type(ferry_tensor) :: params(2)

    vector = 0
    params = [ferry_tensor_of(c_null_ptr, 2, FERRY_FLOAT32), &
              ferry_tensor_of(c_null_ptr, [2, 3], FERRY_FLOAT32, 'w')]
    call ferry_params_view(params, vector)
    call c_f_pointer(params(2)%data, w, params(2)%shape(:2))
    w(2, 1) = 5
    call expect(all(nint(vector) == [0, 0, 0, 5, 0, 0, 0, 0]), 'a view of a vector')
    call ferry_params_view(params, c_loc(other), 8, FERRY_FLOAT32)
    call expect(c_associated(params(2)%data, c_loc(other(3))), 'a view of an address')
  end subroutine

  subroutine check_verify()
    real, allocatable, target :: w(:, :)
    type(ferry_comm) :: twin
    integer :: ierr

    allocate (w(merge(2, 3, me == 0), merge(3, 2, me == 0)))
    call ferry_params_verify(world, [ferry_tensor_of(w(1, 1))])
    if (ranks == 1) return
    call ferry_comm_dup(world, twin)
    call ferry_params_verify(twin, [ferry_tensor_of(w, 'decoder   ')], ierr)
    call expect_error(ierr, 'decoder', FERRY_ERR_MISMATCH)
    call ferry_comm_destroy(twin)
  end subroutine

  subroutine check_rnn()
    type(ferry_rnn_param), allocatable :: params(:)
    integer(c_size_t) :: counts(4)
    integer :: ierr

    call ferry_rnn_params(ferry_rnn(FERRY_RNN_TANH, input_size=3, hidden_size=4), count=counts(1))
    call ferry_rnn_params(ferry_rnn(FERRY_RNN_GRU, 3, 4), count=counts(2))
    call ferry_rnn_params(ferry_rnn(FERRY_RNN_LSTM, 3, 4), count=counts(3))
    call ferry_rnn_params(ferry_rnn(FERRY_RNN_LSTM, 3, 4, layers=2, bidirectional=.true.), params, &
                          counts(4))
    call expect(all(counts == [36, 108, 144, 736]) .and. size(params) == 16, 'the sizes of RNNs')
    associate (w => params(13), b => params(16))
      call expect(w%name == 'weight_ih_l1_reverse' .and. all(w%shape == [8, 16]) .and. &
                  w%layer == 1 .and. w%direction == 1 .and. w%offset == 512, 'a matrix of an LSTM')
      call expect(b%role == FERRY_RNN_BIAS_HH .and. size(b%shape) == 1 .and. b%count == 16, &
                  'a bias of an LSTM')
    end associate
    call ferry_rnn_params(ferry_rnn(9, 3, 4), params, ierr=ierr)
    call expect_error(ierr, 'mode')
  end subroutine

  ! Every second one is of doubles if they are mixed.
  function tensors(sizes, mixed)
    integer, intent(in) :: sizes(:)
    logical, intent(in) :: mixed
    type(ferry_tensor) :: tensors(size(sizes))
    integer :: i

    do i = 1, size(sizes)
      tensors(i) = ferry_tensor_of(c_null_ptr, sizes(i), FERRY_FLOAT32)
      if (mixed .and. mod(i, 2) == 0) tensors(i)%dtype = FERRY_FLOAT64
    end do
  end function

  ! Each bucket's members as digits, with a bar after each bucket.
  subroutine expect_buckets(buckets, wanted)
    type(ferry_assigned_bucket), intent(in) :: buckets(:)
    character(*), intent(in) :: wanted
    character(20) :: found
    integer :: b

    found = ''
    do b = 1, size(buckets)
      write (found(len_trim(found) + 1:), '(*(i0))') buckets(b)%members
      found = trim(found) // '|'
    end do
    call expect(found == wanted, 'wanted the buckets ' // wanted // ', got ' // found)
  end subroutine

  subroutine check_bucket_assignment()
    type(ferry_assigned_bucket), allocatable :: buckets(:)
    integer, parameter :: bytes = c_size_t

    call ferry_assign_buckets(tensors([200000, 100000, 3000000, 3000000, 1000000, 10], .false.), &
                              [FERRY_DEFAULT_FIRST_BUCKET_BYTES, FERRY_DEFAULT_BUCKET_BYTES], &
                              buckets)
    call expect_buckets(buckets, '12|345|6|')
    call ferry_assign_buckets(tensors([50, 25, 50, 25, 50, 25], .true.), [400_bytes], buckets)
    call expect_buckets(buckets, '13|24|5|6|')
    call ferry_assign_buckets(tensors([50, 25, 50, 25, 50, 25], .true.), [200_bytes, 400_bytes], &
                              buckets)
    call expect_buckets(buckets, '1|2|35|46|')
    call ferry_assign_buckets(tensors([10, 10, 10, 10, 10], .false.), [120_bytes], buckets, &
                              sparse=[1, 2, 3, 4, 5] == 3)
    call expect_buckets(buckets, '124|3|5|')
    call expect(all(buckets(:)%limit == [120, 0, 120]), 'the limits of buckets')
    call ferry_assign_buckets(tensors([10, 20, 30, 40], .false.), [200_bytes], buckets, &
                              indices=[4, 3, 2, 1])
    call expect_buckets(buckets, '432|1|')
  end subroutine

  subroutine check_unused_gradients()
    real, asynchronous, target :: a(2), b, c
    type(ferry_reducer) :: reducer
    type(ferry_reducer_statistics) :: statistics
    logical :: used(2)
    integer :: ierr

    call ferry_reducer_create(world, [ferry_tensor_of(a), ferry_tensor_of(b), ferry_tensor_of(c)], &
                              reducer, ferry_reducer_options(unused=FERRY_UNUSED_ADDS_ZERO))
    call ferry_reducer_begin(reducer)
    a = [3, 6] * (me + 1)
    b = 6
    c = -1
    call ferry_reducer_mark_ready(reducer, 0, ierr)
    call expect_error(ierr, 'count from 1')
    if (me == 0) call ferry_reducer_mark_ready(reducer, 2)
    call ferry_reducer_mark_unused(reducer, 3)
    call ferry_reducer_mark_ready(reducer, 1)
    call ferry_reducer_finish(reducer)
    call expect(all(nint([a, b, c]) == [6, 12, 2, -1]), 'averages with unused parameters')

    call ferry_reducer_was_used(reducer, 2, used(1))
    call ferry_reducer_was_used(reducer, 3, used(2))
    call ferry_reducer_get_statistics(reducer, statistics)
    call expect(used(1) .and. .not. used(2), 'which gradients were used')
    call expect(statistics%steps == 1 .and. statistics%gradient_bytes == 16 .and. &
                statistics%unused_count == 1, 'the statistics')
    call expect(ferry_size(ferry_reducer_comm(reducer)) == 3, "the reducer's communicator")
    call ferry_reducer_destroy(reducer)
    call expect(ferry_is_null(reducer), 'a destroyed reducer')
  end subroutine

  subroutine reduce_once(reducer, gradients)
    type(ferry_reducer), intent(in) :: reducer
    integer, intent(in) :: gradients
    integer :: i

    call ferry_reducer_begin(reducer)
    do i = gradients, 1, -1
      call ferry_reducer_mark_ready(reducer, i)
    end do
    call ferry_reducer_finish(reducer)
  end subroutine

  subroutine check_compression()
    real, asynchronous, target :: g(2)
    type(ferry_reducer) :: reducer

    call ferry_reducer_create(world, [ferry_tensor_of(g)], reducer, &
                              ferry_reducer_options(hook=FERRY_HOOK_FP16_COMPRESS))
    g = [0.1, 70000.0]
    call reduce_once(reducer, 1)
    call expect(abs(g(1) - 0.0999755859375) < 1e-9 .and. .not. ieee_is_finite(g(2)), 'float16')
    call ferry_reducer_destroy(reducer)
  end subroutine

  integer(c_int) function start_maximum(context, bucket, request) result(status) bind(c)
    type(c_ptr), value :: context
    type(ferry_bucket), intent(inout) :: bucket
    type(ferry_request), intent(inout) :: request

    call expect(c_associated(context), "a hook's context")
    call ferry_all_reduce(bucket%comm, bucket%buffer, bucket%buffer, bucket%count, bucket%dtype, &
                          FERRY_MAX, request, status)
  end function

  integer(c_int) function count_end(context, bucket) result(status) bind(c)
    type(c_ptr), value :: context
    type(ferry_bucket), intent(inout) :: bucket
    type(hook_log), pointer :: log

    call c_f_pointer(context, log)
    log%ended = log%ended + 1
    call expect(ferry_bucket_index(bucket) == log%ended, 'buckets count from 1')
    status = FERRY_OK
  end function

  integer(c_int) function count_done(context, bucket) result(status) bind(c)
    type(c_ptr), value :: context
    type(ferry_bucket), intent(in) :: bucket
    type(hook_log), pointer :: log

    call c_f_pointer(context, log)
    log%done = log%done + 1
    log%members = log%members + sum(ferry_bucket_members(bucket))
    status = FERRY_OK
  end function

  subroutine check_hooks()
    real, asynchronous, target :: g(4, 3)
    type(hook_log), target :: log
    type(ferry_reducer_options) :: options
    type(ferry_reducer) :: reducer
    type(ferry_bucket) :: bucket
    integer :: i

    options = ferry_reducer_options(first_bucket_bytes=16, bucket_bytes=16, hook=FERRY_HOOK_USER, &
                                    gradients_as_views=.true., context=c_loc(log))
    options%start_hook => start_maximum
    options%end_hook => count_end
    options%on_bucket_done => count_done
    call ferry_reducer_create(world, [(ferry_tensor_of(g(:, i)), i = 1, 3)], reducer, options)
    g = reshape(values(me, 12), shape(g))
    call reduce_once(reducer, 3)
    call expect(all(nint([g]) == values(last, 12)), "the user's hook")
    call expect(log%ended == log%done .and. log%members == 1 + 2 + 3, 'hooks and callbacks')
    call ferry_reducer_get_bucket(reducer, 1, bucket)
    call expect(all(ferry_bucket_members(bucket) == [3]) .and. bucket%count == 4, 'bucket 1')
    call ferry_reducer_destroy(reducer)
  end subroutine

  integer(c_int) function start_on_section(context, bucket, request) result(status) bind(c)
    type(c_ptr), value :: context
    type(ferry_bucket), intent(inout) :: bucket
    type(ferry_request), intent(inout) :: request
    real, pointer :: g(:)

    call expect(.not. c_associated(context), 'a hook without a context')
    call c_f_pointer(bucket%buffer, g, [bucket%count])
    call ferry_all_reduce(bucket%comm, g(::2), g(::2), FERRY_MAX, request, status)
  end function

  subroutine check_hook_on_section()
    real, asynchronous, target :: g(4)
    type(ferry_reducer_options) :: options
    type(ferry_reducer) :: reducer
    integer :: step

    options%hook = FERRY_HOOK_USER
    options%start_hook => start_on_section
    call ferry_reducer_create(world, [ferry_tensor_of(g)], reducer, options)
    do step = 1, 2
      g = step * values(me, 4)
      call reduce_once(reducer, 1)
      call expect(all(nint(g) == step * merge(values(last, 4), values(me, 4), [1, 0, 1, 0] == 1)), &
                  "a hook's request on a strided section")
    end do
    call ferry_reducer_destroy(reducer)
  end subroutine
end module
