! Collectives whose blocks differ in size, in the same three forms. Counts and offsets may be of any
! integer kind; offsets count from 0, and without them the blocks are packed.
module ferry_part_collectives_v
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_scatterv, ferry_gatherv, ferry_all_gatherv, ferry_all_to_allv
  public :: ferry_reduce_scatterv

  interface ferry_scatterv
    subroutine scatterv_posted(comm, in, in_counts, out, root, request, in_offsets, ierr) &
        bind(c, name='ferry_f_scatterv')
      include 'posted.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:)
      integer(c_int), value :: root
      optional :: in, in_counts, in_offsets
    end subroutine

    module procedure scatterv_at
  end interface

  interface ferry_gatherv
    subroutine gatherv_posted(comm, in, out, out_counts, root, request, out_offsets, ierr) &
        bind(c, name='ferry_f_gatherv')
      include 'posted.inc'
      type(*), intent(in) :: out_counts(:), out_offsets(:)
      integer(c_int), value :: root
      optional :: out, out_counts, out_offsets
    end subroutine

    module procedure gatherv_at
  end interface

  interface ferry_all_gatherv
    subroutine all_gatherv_posted(comm, in, out, out_counts, request, out_offsets, ierr) &
        bind(c, name='ferry_f_all_gatherv')
      include 'posted.inc'
      type(*), intent(in) :: out_counts(:), out_offsets(:)
      optional :: out_offsets
    end subroutine

    module procedure all_gatherv_at
  end interface

  interface ferry_all_to_allv
    subroutine all_to_allv_posted(comm, in, in_counts, out, out_counts, request, in_offsets, &
        out_offsets, ierr) bind(c, name='ferry_f_all_to_allv')
      include 'posted.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:), out_counts(:), out_offsets(:)
      optional :: in_offsets, out_offsets
    end subroutine

    module procedure all_to_allv_at
  end interface

  interface ferry_reduce_scatterv
    subroutine reduce_scatterv_posted(comm, in, in_counts, out, op, request, in_offsets, ierr) &
        bind(c, name='ferry_f_reduce_scatterv')
      include 'posted.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:)
      type(ferry_op), intent(in) :: op
      optional :: in_offsets
    end subroutine

    module procedure reduce_scatterv_at
  end interface

  interface
    subroutine c_scatterv_at(comm, in, in_counts, out, out_count, dtype, root, request, &
        in_offsets, ierr) bind(c, name='ferry_f_scatterv_at')
      include 'addresses.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:), out_count(..)
      integer(c_int), value :: root
      optional :: in_counts, in_offsets
    end subroutine

    subroutine c_gatherv_at(comm, in, in_count, out, out_counts, dtype, root, request, &
        out_offsets, ierr) bind(c, name='ferry_f_gatherv_at')
      include 'addresses.inc'
      type(*), intent(in) :: out_counts(:), out_offsets(:), in_count(..)
      integer(c_int), value :: root
      optional :: out_counts, out_offsets
    end subroutine

    subroutine c_all_gatherv_at(comm, in, in_count, out, out_counts, dtype, request, out_offsets, &
        ierr) bind(c, name='ferry_f_all_gatherv_at')
      include 'addresses.inc'
      type(*), intent(in) :: out_counts(:), out_offsets(:), in_count(..)
      optional :: out_offsets
    end subroutine

    subroutine c_all_to_allv_at(comm, in, in_counts, out, out_counts, dtype, request, in_offsets, &
        out_offsets, ierr) bind(c, name='ferry_f_all_to_allv_at')
      include 'addresses.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:), out_counts(:), out_offsets(:)
      optional :: in_offsets, out_offsets
    end subroutine

    subroutine c_reduce_scatterv_at(comm, in, in_counts, out, out_count, dtype, op, request, &
        in_offsets, ierr) bind(c, name='ferry_f_reduce_scatterv_at')
      include 'addresses.inc'
      type(*), intent(in) :: in_counts(:), in_offsets(:), out_count(..)
      type(ferry_op), intent(in) :: op
      optional :: in_offsets
    end subroutine
  end interface

contains

  subroutine scatterv_at(comm, in, in_counts, out, out_count, dtype, root, request, in_offsets, &
      ierr)
    include 'addresses.inc'
    type(*), intent(in) :: in_counts(:), in_offsets(:), out_count(..)
    integer(c_int), value :: root
    optional :: in_counts, in_offsets
    call c_scatterv_at(comm, in, in_counts, out, out_count, dtype, root, request, in_offsets, &
                       ierr)
  end subroutine

  subroutine gatherv_at(comm, in, in_count, out, out_counts, dtype, root, request, out_offsets, &
      ierr)
    include 'addresses.inc'
    type(*), intent(in) :: out_counts(:), out_offsets(:), in_count(..)
    integer(c_int), value :: root
    optional :: out_counts, out_offsets
    call c_gatherv_at(comm, in, in_count, out, out_counts, dtype, root, request, out_offsets, &
                      ierr)
  end subroutine

  subroutine all_gatherv_at(comm, in, in_count, out, out_counts, dtype, request, out_offsets, &
      ierr)
    include 'addresses.inc'
    type(*), intent(in) :: out_counts(:), out_offsets(:), in_count(..)
    optional :: out_offsets
    call c_all_gatherv_at(comm, in, in_count, out, out_counts, dtype, request, out_offsets, ierr)
  end subroutine

  subroutine all_to_allv_at(comm, in, in_counts, out, out_counts, dtype, request, in_offsets, &
      out_offsets, ierr)
    include 'addresses.inc'
    type(*), intent(in) :: in_counts(:), in_offsets(:), out_counts(:), out_offsets(:)
    optional :: in_offsets, out_offsets
    call c_all_to_allv_at(comm, in, in_counts, out, out_counts, dtype, request, in_offsets, &
                          out_offsets, ierr)
  end subroutine

  subroutine reduce_scatterv_at(comm, in, in_counts, out, out_count, dtype, op, request, &
      in_offsets, ierr)
    include 'addresses.inc'
    type(*), intent(in) :: in_counts(:), in_offsets(:), out_count(..)
    type(ferry_op), intent(in) :: op
    optional :: in_offsets
    call c_reduce_scatterv_at(comm, in, in_counts, out, out_count, dtype, op, request, in_offsets, &
                              ierr)
  end subroutine
end module
