! Averages gradients over ranks while the backward pass goes on. Gradients and buckets count from 1.
module ferry_part_reducer
  use, intrinsic :: iso_c_binding
  use ferry_part_params
  use ferry_part_types
  implicit none
  private
  public :: ferry_reducer_create, ferry_reducer_destroy, ferry_reducer_begin, ferry_reducer_finish
  public :: ferry_reducer_mark_ready, ferry_reducer_mark_unused, ferry_reducer_was_used
  public :: ferry_reducer_comm, ferry_reducer_get_bucket, ferry_reducer_get_statistics
  public :: ferry_bucket_index, ferry_bucket_members, ferry_assign_buckets
  public :: ferry_start_hook, ferry_end_hook, ferry_bucket_callback

  integer(c_size_t), public, parameter :: &
    FERRY_DEFAULT_FIRST_BUCKET_BYTES = 1048576, &
    FERRY_DEFAULT_BUCKET_BYTES = 26214400

  integer(c_int), public, parameter :: &
    FERRY_HOOK_ALL_REDUCE = 0, &
    FERRY_HOOK_FP16_COMPRESS = 1, &
    FERRY_HOOK_BF16_COMPRESS = 2, &
    FERRY_HOOK_USER = 3

  integer(c_int), public, parameter :: &
    FERRY_UNUSED_REFUSED = 0, &
    FERRY_UNUSED_ADDS_ITSELF = 1, &
    FERRY_UNUSED_ADDS_ZERO = 2

  ! The fields that count from 0 in C are private: see ferry_bucket_index and ferry_bucket_members.
  type, public, bind(c) :: ferry_bucket
    integer(c_size_t), private :: size = 0, index = 0
    type(ferry_comm) :: comm
    type(c_ptr) :: buffer = c_null_ptr
    integer(c_size_t) :: count = 0
    type(ferry_dtype) :: dtype
    integer(c_int) :: is_last = 0
    integer(c_size_t), private :: n = 0
    type(c_ptr), private :: members = c_null_ptr, gradients = c_null_ptr
  end type

  type, public, bind(c) :: ferry_reducer_statistics
    integer(c_size_t), private :: size = 0
    integer(c_int64_t) :: steps = 0
    integer(c_size_t) :: gradient_count = 0, gradient_bytes = 0, bucket_count = 0
    integer(c_size_t) :: extra_bytes = 0, unused_count = 0
    integer(c_int) :: hook = 0, rebuilt = 0
    real(c_double) :: forward_seconds = 0, backward_seconds = 0
    real(c_double) :: communication_seconds = 0, overlap_seconds = 0
  end type

  type, public :: ferry_assigned_bucket
    integer, allocatable :: members(:)
    integer(c_size_t) :: limit
  end type

  abstract interface
    integer(c_int) function ferry_start_hook(context, bucket, request) bind(c)
      import
      type(c_ptr), value :: context
      type(ferry_bucket), intent(inout) :: bucket
      type(ferry_request), intent(inout) :: request
    end function

    integer(c_int) function ferry_end_hook(context, bucket) bind(c)
      import
      type(c_ptr), value :: context
      type(ferry_bucket), intent(inout) :: bucket
    end function

    integer(c_int) function ferry_bucket_callback(context, bucket) bind(c)
      import
      type(c_ptr), value :: context
      type(ferry_bucket), intent(in) :: bucket
    end function
  end interface

  type, public :: ferry_reducer_options
    integer(c_size_t) :: first_bucket_bytes = 0, bucket_bytes = 0
    logical :: gradients_as_views = .false.
    integer(c_int) :: unused = FERRY_UNUSED_REFUSED, hook = FERRY_HOOK_ALL_REDUCE
    procedure(ferry_start_hook), pointer, nopass :: start_hook => null()
    procedure(ferry_end_hook), pointer, nopass :: end_hook => null()
    procedure(ferry_bucket_callback), pointer, nopass :: on_bucket_done => null()
    type(c_ptr) :: context = c_null_ptr
  end type

  type, bind(c) :: c_options
    integer(c_size_t) :: size = 0, first_bucket_bytes = 0, bucket_bytes = 0
    integer(c_int) :: gradients_as_views = 0, unused = 0, hook = 0
    type(c_funptr) :: start_hook = c_null_funptr, end_hook = c_null_funptr
    type(c_funptr) :: on_bucket_done = c_null_funptr
    type(c_ptr) :: context = c_null_ptr
  end type

  type, bind(c) :: c_bucket_range
    integer(c_size_t) :: first, n, limit
    integer(c_int64_t) :: reserved
  end type

  interface
    subroutine c_create(comm, gradients, options, reducer, ierr) &
        bind(c, name='ferry_f_reducer_create')
      include 'comm.inc'
      type(ferry_tensor), intent(in), target :: gradients(:)
      type(c_options), intent(in) :: options
      type(ferry_reducer), intent(out) :: reducer
    end subroutine

    subroutine ferry_reducer_destroy(reducer, ierr) bind(c, name='ferry_f_reducer_destroy')
      import
      type(ferry_reducer), intent(inout) :: reducer
      integer(c_int), intent(out), optional :: ierr
    end subroutine

    subroutine ferry_reducer_begin(reducer, ierr) bind(c, name='ferry_f_reducer_begin')
      include 'reducer.inc'
    end subroutine

    subroutine ferry_reducer_mark_ready(reducer, index, ierr) &
        bind(c, name='ferry_f_reducer_mark_ready')
      include 'reducer.inc'
      integer(c_int), value :: index
    end subroutine

    subroutine ferry_reducer_mark_unused(reducer, index, ierr) &
        bind(c, name='ferry_f_reducer_mark_unused')
      include 'reducer.inc'
      integer(c_int), value :: index
    end subroutine

    subroutine ferry_reducer_finish(reducer, ierr) bind(c, name='ferry_f_reducer_finish')
      include 'reducer.inc'
    end subroutine

    logical(c_bool) function c_was_used(reducer, index, ierr) &
        bind(c, name='ferry_f_reducer_was_used')
      include 'reducer.inc'
      integer(c_int), value :: index
    end function

    type(c_ptr) function c_reducer_comm(reducer) bind(c, name='ferry_reducer_comm')
      import
      type(c_ptr), value :: reducer
    end function

    subroutine c_get_bucket(reducer, index, bucket, ierr) bind(c, name='ferry_f_reducer_get_bucket')
      include 'reducer.inc'
      integer(c_int), value :: index
      type(ferry_bucket), intent(inout) :: bucket
    end subroutine

    subroutine c_get_statistics(reducer, statistics, ierr) &
        bind(c, name='ferry_f_reducer_get_statistics')
      include 'reducer.inc'
      type(ferry_reducer_statistics), intent(inout) :: statistics
    end subroutine

    ! Gives the number of buckets.
    integer(c_size_t) function c_assign_buckets(tensors, limits, limit_count, sparse, indices, &
        members, ranges, ierr) bind(c, name='ferry_f_assign_buckets')
      import
      type(ferry_tensor), intent(in) :: tensors(:)
      integer(c_size_t), intent(in) :: limits(*)
      integer(c_size_t), value :: limit_count
      type(*), intent(in) :: sparse(:), indices(:)
      optional :: indices
      integer(c_size_t), intent(out) :: members(*)
      type(c_bucket_range), intent(out) :: ranges(*)
      integer(c_int), intent(out), optional :: ierr
    end function
  end interface

contains

  subroutine ferry_reducer_create(comm, gradients, reducer, options, ierr)
    type(ferry_comm), intent(in) :: comm
    type(ferry_tensor), intent(in), target :: gradients(:)
    type(ferry_reducer), intent(out) :: reducer
    type(ferry_reducer_options), intent(in), optional :: options
    integer(c_int), intent(out), optional :: ierr
    type(c_options) :: converted

    if (present(options)) converted = converted_options(options)
    converted%size = c_sizeof(converted)
    call c_create(comm, gradients, converted, reducer, ierr)
  end subroutine

  type(c_options) function converted_options(options) result(converted)
    type(ferry_reducer_options), intent(in) :: options

    converted = c_options(0, options%first_bucket_bytes, options%bucket_bytes, &
                          merge(1, 0, options%gradients_as_views), options%unused, options%hook)
    if (associated(options%start_hook)) converted%start_hook = c_funloc(options%start_hook)
    if (associated(options%end_hook)) converted%end_hook = c_funloc(options%end_hook)
    if (associated(options%on_bucket_done)) then
      converted%on_bucket_done = c_funloc(options%on_bucket_done)
    end if
    converted%context = options%context
  end function

  subroutine ferry_reducer_was_used(reducer, index, used, ierr)
    type(ferry_reducer), intent(in) :: reducer
    integer(c_int), intent(in) :: index
    logical, intent(out) :: used
    integer(c_int), intent(out), optional :: ierr
    used = c_was_used(reducer, index, ierr)
  end subroutine

  type(ferry_comm) function ferry_reducer_comm(reducer)
    type(ferry_reducer), intent(in) :: reducer
    ferry_reducer_comm = ferry_comm(c_reducer_comm(reducer%handle))
  end function

  subroutine ferry_reducer_get_bucket(reducer, index, bucket, ierr)
    type(ferry_reducer), intent(in) :: reducer
    integer(c_int), intent(in) :: index
    type(ferry_bucket), intent(out) :: bucket
    integer(c_int), intent(out), optional :: ierr

    bucket%size = c_sizeof(bucket)
    call c_get_bucket(reducer, index, bucket, ierr)
  end subroutine

  subroutine ferry_reducer_get_statistics(reducer, statistics, ierr)
    type(ferry_reducer), intent(in) :: reducer
    type(ferry_reducer_statistics), intent(out) :: statistics
    integer(c_int), intent(out), optional :: ierr

    statistics%size = c_sizeof(statistics)
    call c_get_statistics(reducer, statistics, ierr)
  end subroutine

  pure integer function ferry_bucket_index(bucket)
    type(ferry_bucket), intent(in) :: bucket
    ferry_bucket_index = int(bucket%index) + 1
  end function

  ! The positions of the bucket's gradients in the reducer's list.
  function ferry_bucket_members(bucket) result(members)
    type(ferry_bucket), intent(in) :: bucket
    integer :: members(bucket%n)
    integer(c_size_t), pointer :: from_zero(:)

    call c_f_pointer(bucket%members, from_zero, [bucket%n])
    members = int(from_zero) + 1
  end function

  subroutine ferry_assign_buckets(tensors, limits, buckets, sparse, indices, ierr)
    type(ferry_tensor), intent(in) :: tensors(:)
    integer(c_size_t), intent(in) :: limits(:)
    type(ferry_assigned_bucket), allocatable, intent(out) :: buckets(:)
    logical, intent(in), optional :: sparse(:)
    integer, intent(in), optional :: indices(:)
    integer(c_int), intent(out), optional :: ierr
    integer(c_int), allocatable :: flags(:)
    integer(c_size_t) :: members(size(tensors)), bucket_count
    type(c_bucket_range) :: ranges(size(tensors))
    integer :: b

    allocate (flags(size(tensors)), source=0)
    if (present(sparse)) flags = merge(1, 0, sparse)
    bucket_count = c_assign_buckets(tensors, limits, size(limits, kind=c_size_t), flags, indices, &
                                    members, ranges, ierr)
    allocate (buckets(bucket_count))
    do b = 1, size(buckets)
      buckets(b)%members = int(members(ranges(b)%first + 1:ranges(b)%first + ranges(b)%n)) + 1
      buckets(b)%limit = ranges(b)%limit
    end do
  end subroutine
end module
