! A vector of parameters that is given by its address. The count may be of any integer kind.
type(c_ptr), value :: vector
type(*), intent(in) :: count(..)
type(ferry_dtype), intent(in) :: dtype
