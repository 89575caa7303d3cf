"""Importing this lets torch.distributed.init_process_group take the back end "ferry"."""

import atexit
import importlib
from pathlib import Path

import torch
import torch.distributed as dist

_REBUILD = (
    "Reinstall it with: pip install --no-build-isolation --force-reinstall --no-deps --no-cache-dir"
)


def _load_extension() -> None:
    """Says what is wrong before the loader can, whose message would name a C++ symbol."""
    try:
        built_for = Path(__file__).with_name("built_for_torch.txt").read_text()
    except FileNotFoundError:
        raise ImportError(
            f"this is the source of ferry.torch, in {Path(__file__).parent}. "
            "Install it with pip, and start Python in another folder."
        ) from None
    if built_for != torch.__version__:
        raise ImportError(
            f"ferry.torch was built for PyTorch {built_for}, but this is {torch.__version__}. {_REBUILD}"
        )
    try:
        importlib.import_module("._backend", __name__)
    except ImportError as error:
        raise ImportError(
            f"ferry.torch cannot load the Ferry that it was built with: {error}"
        ) from None


def _register() -> None:
    from . import _start

    dist.Backend.register_backend(
        "ferry", _start.create_backend, extended_api=True, devices=["cpu", "cuda"]
    )
    _start.serve_launchers()
    atexit.register(_start.leave)


_load_extension()
_register()
