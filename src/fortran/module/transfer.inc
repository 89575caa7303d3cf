! What every send, receive and probe takes.
type(ferry_comm), intent(in) :: comm
integer(c_int), value :: peer
integer(c_int), intent(in), optional :: tag
integer(c_int), intent(out), optional :: ierr
