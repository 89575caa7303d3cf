! Opens the interface of a call on a reducer.
import
type(ferry_reducer), intent(in) :: reducer
integer(c_int), intent(out), optional :: ierr
