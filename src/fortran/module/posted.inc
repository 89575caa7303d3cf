! Opens the interface of a collective with a request. Its input is only read, but intent(inout)
! makes the compiler refuse an expression, whose temporary would not outlive the call. Without
! target, the compiler could assume that nothing keeps the arrays' addresses.
include 'comm.inc'
type(*), intent(inout), asynchronous, target :: in(..), out(..)
type(ferry_request), intent(out) :: request
