! Opens the interface of a start with options.
import
type(c_start_options), intent(in) :: options
type(ferry_comm), intent(out) :: world
integer(c_int), intent(out), optional :: ierr
