! Opens the interface of a collective that blocks, whose input may be any expression.
include 'comm.inc'
type(*), intent(in), asynchronous, target :: in(..)
type(*), intent(inout), asynchronous, target :: out(..)
