! C strings as Fortran's. Not part of module ferry.
module ferry_part_strings
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: string_at

  interface
    pure integer(c_size_t) function strlen(address) bind(c)
      import
      type(c_ptr), value :: address
    end function
  end interface

contains

  ! Empty for a null address.
  function string_at(address) result(string)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: string
    character(kind=c_char), pointer :: characters(:)

    string = ''
    if (.not. c_associated(address)) return
    call c_f_pointer(address, characters, [strlen(address)])
    string = transfer(characters, repeat(' ', size(characters)))
  end function
end module
