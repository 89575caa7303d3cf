! Opens the interface of a collective on addresses.
include 'comm.inc'
type(c_ptr), value :: in, out
type(ferry_dtype), intent(in) :: dtype
type(ferry_request), intent(out), optional :: request
