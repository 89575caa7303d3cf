! The calls of blocking.f90 again, for strings under gfortran. For a type(*) dummy that is not
! bind(c), gfortran omits the character kind, and gives a wrong length for scalars such as s(2:3)
! and trim(s). A string matches both sets of procedures, and gfortran picks the module that was used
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
