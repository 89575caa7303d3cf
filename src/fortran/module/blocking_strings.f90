! The calls of blocking.f90 once more for strings, for gfortran alone. To a type(*) dummy that is
! not bind(c) it gives no kind of character, and a wrong length for scalars such as s(2:3) and
! trim(s). A string fits both sets of procedures, and gfortran takes the one whose module was used
! first.
module ferry_part_blocking_strings
  use ferry_part_blocking_base
  implicit character(*) (b, i, o)
  include 'blocking_calls.inc'
end module

module ferry_part_blocking_wide_strings
  use ferry_part_blocking_base
  implicit character(*, selected_char_kind('ISO_10646')) (b, i, o)
  include 'blocking_calls.inc'
end module
