! Opens the interface of a call on a communicator.
import
type(ferry_comm), intent(in) :: comm
integer(c_int), intent(out), optional :: ierr
