"""Ferry's TCP store through ctypes, and PyTorch's, both on loopback alone."""

import ctypes
import socket
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from datetime import timedelta

from torch.distributed import TCPStore

HOST = "127.0.0.1"
PATIENCE = timedelta(seconds=60)


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("timeout_seconds", ctypes.c_double),
        ("workers", c_int),
        ("flags", ctypes.c_uint32),
        ("token", c_char_p),
    )


def load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    library.ferry_last_error.restype = c_char_p
    opening = (c_char_p, c_int, POINTER(Options), POINTER(c_void_p))
    library.ferry_store_serve_tcp.argtypes = opening
    library.ferry_store_open_tcp.argtypes = opening
    return library


class FerryStore:
    """Has the methods of TCPStore that the rig uses, for short values."""

    def __init__(
        self,
        library: ctypes.CDLL,
        port: int = 0,
        *,
        serve: bool = False,
        workers: int = 0,
        token: bytes | None = None,
    ) -> None:
        self.library = library
        self.handle = c_void_p()
        self.buffer = ctypes.create_string_buffer(256)
        self.length = c_size_t()
        self.room = (self.buffer, c_size_t(len(self.buffer)), byref(self.length))
        options = Options(ctypes.sizeof(Options), PATIENCE.total_seconds(), workers, 0, token)
        start = library.ferry_store_serve_tcp if serve else library.ferry_store_open_tcp
        self.require(start(HOST.encode(), port, options, self.handle))
        self.port = library.ferry_store_port(self.handle)

    def require(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.ferry_last_error().decode())

    def set(self, key: bytes, value: bytes) -> None:
        self.require(self.library.ferry_store_set(self.handle, key, value, c_size_t(len(value))))

    def get(self, key: bytes) -> bytes:
        self.require(self.library.ferry_store_get(self.handle, key, *self.room))
        return self.buffer[: self.length.value]

    def add(self, key: bytes, amount: int) -> int:
        total = c_int64()
        self.require(self.library.ferry_store_add(self.handle, key, c_int64(amount), byref(total)))
        return total.value

    def check(self, keys: list[bytes]) -> bool:
        present = c_int()
        names = (c_char_p * len(keys))(*keys)
        count = c_size_t(len(keys))
        self.require(self.library.ferry_store_check(self.handle, names, count, byref(present)))
        return present.value != 0

    def compare_set(self, key: bytes, expected: bytes, desired: bytes) -> bytes:
        values = (expected, c_size_t(len(expected)), desired, c_size_t(len(desired)))
        self.require(self.library.ferry_store_compare_set(self.handle, key, *values, *self.room))
        return self.buffer[: self.length.value]


def pytorch_server(**options: object) -> TCPStore:
    # Left to itself, it would listen on every address.
    listener = socket.create_server((HOST, 0))
    port = listener.getsockname()[1]
    return TCPStore(
        HOST, port, is_master=True, timeout=PATIENCE, master_listen_fd=listener.detach(), **options
    )


def pytorch_client(port: int, world_size: int | None = None) -> TCPStore:
    return TCPStore(HOST, port, world_size, timeout=PATIENCE)
