! Opens the interface of a call that makes one communicator from another.
import
type(ferry_comm), intent(in) :: parent
type(ferry_comm), intent(out) :: child
integer(c_int), intent(out), optional :: ierr
