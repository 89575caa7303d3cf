! Sends, receives, probes and batches. A tag that is left out is 0.
module ferry_part_point_to_point
  use, intrinsic :: iso_c_binding
  use ferry_part_types
  implicit none
  private
  public :: ferry_send, ferry_recv, ferry_isend, ferry_issend, ferry_irecv, ferry_probe, ferry_iprobe
  public :: ferry_p2p_send, ferry_p2p_recv, ferry_batch_isend_irecv

  type, public, bind(c) :: ferry_message
    integer(c_int) :: source = 0, tag = 0
    integer(c_size_t) :: count = 0
    integer(c_int) :: status = 0
    integer(c_int), private :: reserved(3) = 0
  end type

  ! One send or receive of a batch. It notes where its buffer is and owns nothing, so it may be
  ! copied, and posted any number of times.
  type, public, bind(c) :: ferry_p2p
    integer(c_int64_t), private :: state(64) = 0
  end type

  interface ferry_send
    subroutine send_at(comm, buffer, count, dtype, peer, tag, ierr) bind(c, name='ferry_f_send_at')
      import
      include 'transfer.inc'
      include 'address.inc'
    end subroutine
  end interface

  interface ferry_recv
    subroutine recv_at(comm, buffer, count, dtype, peer, tag, got, ierr) &
        bind(c, name='ferry_f_recv_at')
      import
      include 'transfer.inc'
      include 'address.inc'
      type(ferry_message), intent(inout), asynchronous, target, optional :: got
    end subroutine
  end interface

  ! The array is intent(inout) for the reason in posted.inc.
  interface ferry_isend
    subroutine isend(comm, buffer, peer, tag, request, ierr) bind(c, name='ferry_f_isend')
      import
      include 'transfer.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
      type(ferry_request), intent(out) :: request
    end subroutine

    subroutine isend_at(comm, buffer, count, dtype, peer, tag, request, ierr) &
        bind(c, name='ferry_f_isend_at')
      import
      include 'transfer.inc'
      include 'address.inc'
      type(ferry_request), intent(out), optional :: request
    end subroutine
  end interface

  interface ferry_issend
    subroutine issend(comm, buffer, peer, tag, request, ierr) bind(c, name='ferry_f_issend')
      import
      include 'transfer.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
      type(ferry_request), intent(out) :: request
    end subroutine

    subroutine issend_at(comm, buffer, count, dtype, peer, tag, request, ierr) &
        bind(c, name='ferry_f_issend_at')
      import
      include 'transfer.inc'
      include 'address.inc'
      type(ferry_request), intent(out), optional :: request
    end subroutine
  end interface

  interface ferry_irecv
    subroutine irecv(comm, buffer, peer, tag, got, request, ierr) bind(c, name='ferry_f_irecv')
      import
      include 'transfer.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
      type(ferry_message), intent(inout), asynchronous, target, optional :: got
      type(ferry_request), intent(out) :: request
    end subroutine

    subroutine irecv_at(comm, buffer, count, dtype, peer, tag, got, request, ierr) &
        bind(c, name='ferry_f_irecv_at')
      import
      include 'transfer.inc'
      include 'address.inc'
      type(ferry_message), intent(inout), asynchronous, target, optional :: got
      type(ferry_request), intent(out), optional :: request
    end subroutine
  end interface

  interface ferry_p2p_send
    type(ferry_p2p) function p2p_send(buffer, peer, tag, layout) bind(c, name='ferry_f_p2p_send')
      include 'p2p.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
    end function

    type(ferry_p2p) function p2p_send_at(buffer, count, dtype, peer, tag, layout) &
        bind(c, name='ferry_f_p2p_send_at')
      include 'p2p.inc'
      include 'address.inc'
    end function
  end interface

  interface ferry_p2p_recv
    type(ferry_p2p) function p2p_recv(buffer, peer, tag, layout, got) &
        bind(c, name='ferry_f_p2p_recv')
      include 'p2p.inc'
      type(*), intent(inout), asynchronous, target :: buffer(..)
      type(ferry_message), intent(inout), asynchronous, target, optional :: got
    end function

    type(ferry_p2p) function p2p_recv_at(buffer, count, dtype, peer, tag, layout, got) &
        bind(c, name='ferry_f_p2p_recv_at')
      include 'p2p.inc'
      include 'address.inc'
      type(ferry_message), intent(inout), asynchronous, target, optional :: got
    end function
  end interface

  interface
    subroutine ferry_probe(comm, dtype, peer, tag, got, ierr) bind(c, name='ferry_f_probe')
      import
      include 'transfer.inc'
      type(ferry_dtype), intent(in) :: dtype
      type(ferry_message), intent(inout), optional :: got
    end subroutine

    logical(c_bool) function c_iprobe(comm, dtype, peer, tag, got, ierr) &
        bind(c, name='ferry_f_iprobe')
      import
      include 'transfer.inc'
      type(ferry_dtype), intent(in) :: dtype
      type(ferry_message), intent(inout), optional :: got
    end function

    subroutine c_batch_isend_irecv(comm, ops, request, ierr) &
        bind(c, name='ferry_f_batch_isend_irecv')
      include 'comm.inc'
      type(ferry_p2p), intent(in), target :: ops(..)
      type(ferry_request), intent(out), optional :: request
    end subroutine
  end interface

contains

  subroutine ferry_batch_isend_irecv(comm, ops, request, ierr)
    type(ferry_comm), intent(in) :: comm
    type(ferry_p2p), intent(in), target :: ops(..)
    type(ferry_request), intent(out), optional :: request
    integer(c_int), intent(out), optional :: ierr
    call c_batch_isend_irecv(comm, ops, request, ierr)
  end subroutine

  subroutine ferry_iprobe(comm, dtype, peer, tag, got, found, ierr)
    type(ferry_comm), intent(in) :: comm
    type(ferry_dtype), intent(in) :: dtype
    integer(c_int), intent(in) :: peer
    integer(c_int), intent(in), optional :: tag
    type(ferry_message), intent(inout), optional :: got
    logical, intent(out) :: found
    integer(c_int), intent(out), optional :: ierr
    found = c_iprobe(comm, dtype, peer, tag, got, ierr)
  end subroutine
end module
