! Opens a collective of blocking_calls.inc, whose module gives in and out their type.
type(ferry_comm), intent(in) :: comm
intent(in) :: in
intent(inout) :: out
asynchronous :: in, out
target :: in(..), out(..)
integer(c_int), intent(out), optional :: ierr
