! Opens ferry_alloc for one rank: gets a block of memory for the bounds l and u, or returns. The
! lists may be of any integer kind.
intent(out) :: buffer
type(*), intent(in) :: extents(..)
type(*), intent(in), optional :: lower_bounds(..)
integer(c_int), intent(out), optional :: ierr
pointer :: block(:)
integer(c_int64_t) :: l(rank(buffer)), u(rank(buffer))
type(c_ptr) :: memory

nullify (buffer)
memory = c_alloc(storage_size(block, c_size_t) / 8, size(l, kind=c_size_t), extents, lower_bounds, &
                 l, u, ierr)
if (.not. c_associated(memory)) return
call c_f_pointer(memory, block, [product(u - l + 1)])
