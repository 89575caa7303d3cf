"""Loads standin_device.cpp, built as $STANDIN_DEVICE, as the device "standin"."""

import contextlib
import ctypes
import os
import types

import torch

from ferry.torch import _start

library = ctypes.CDLL(os.environ["STANDIN_DEVICE"])


def make_stream(device):
    stream = torch.Stream(device)
    return stream, stream.stream_id


def register():
    """Gives the back end to start."""
    module = types.ModuleType("standin")
    module.is_available = module.is_initialized = lambda: True
    module.current_device, module.device_count = lambda: 0, lambda: 1
    module._is_in_bad_fork = lambda: False
    module.manual_seed_all = lambda seed: None
    torch.utils.rename_privateuse1_backend("standin")
    torch._register_device_module("standin", module)
    _start.make_stream = make_stream
    return "cpu:ferry,standin:ferry"


@contextlib.contextmanager
def holding():
    """Nothing that is queued on the current stream runs meanwhile."""
    held = ctypes.c_int(1)
    holding.kept.append(held)
    library.standin_hold(ctypes.byref(held))
    try:
        yield
    finally:
        held.value = 0


holding.kept = []
