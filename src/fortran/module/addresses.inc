! Opens a collective on addresses.
use, intrinsic :: iso_c_binding
use ferry_part_types
type(ferry_comm), intent(in) :: comm
integer(c_int), intent(out), optional :: ierr
type(c_ptr), value :: in, out
type(ferry_dtype), intent(in) :: dtype
type(ferry_request), intent(out), optional :: request
