! The rest of ferry_free for one rank.
intent(inout) :: buffer
integer(c_int), intent(out), optional :: ierr

if (present(ierr)) ierr = FERRY_OK
if (.not. associated(buffer)) return
if (c_free(buffer, ierr)) nullify (buffer)
