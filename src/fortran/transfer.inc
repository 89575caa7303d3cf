! Opens the interface of a send, receive or probe.
include 'comm.inc'
integer(c_int), value :: peer
integer(c_int), intent(in), optional :: tag
