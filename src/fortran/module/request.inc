! Opens the interface of a call that may finish a request.
import
type(ferry_request), intent(inout) :: request
integer(c_int), intent(out), optional :: ierr
