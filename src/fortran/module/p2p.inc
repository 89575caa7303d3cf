! Opens the interface of a function that makes an entry of a batch.
import
integer(c_int), value :: peer
integer(c_int), intent(in), optional :: tag
type(ferry_layout), intent(in), optional :: layout
