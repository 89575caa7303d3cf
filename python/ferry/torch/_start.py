"""When Ferry starts and stops. It runs once in a process, and PyTorch's groups are its children."""

import itertools
import os
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.rendezvous import _rendezvous_handlers

from . import _backend


@dataclass
class Start:
    # PyTorch's rank for each of Ferry's.
    members: list[int]
    # MPI can start only once, so then Ferry lasts as long as the process.
    by_launcher: bool = False
    # The default group of another back end, if Ferry has started for one of its subgroups.
    beside: weakref.ref[dist.ProcessGroup] | None = None
    process: int = 0

    def __post_init__(self) -> None:
        self.process = os.getpid()

    def has_outlived_its_groups(self, making_default: bool) -> bool:
        if self.by_launcher:
            return False
        return making_default or (self.beside is not None and self.beside() is not dist.group.WORLD)


_start: Start | None = None
_meetings = itertools.count()


def _running() -> Start | None:
    return _start if _backend.is_running() else None


def create_backend(options: Any, pg_options: object) -> object:
    global _start
    if pg_options is not None:
        raise ValueError("the back end 'ferry' takes no pg_options; set Ferry's FERRY_ variables")
    is_default = not options.global_ranks_in_group
    ranks = list(options.global_ranks_in_group or range(options.group_size))
    start = _running()
    if start is None or start.has_outlived_its_groups(is_default):
        _backend.stop()
        _backend.start_in_store(
            options.store, options.group_rank, options.group_size, options.timeout
        )
        start = _start = Start(ranks, beside=None if is_default else weakref.ref(dist.group.WORLD))
    in_ferry = {rank: index for index, rank in enumerate(start.members)}
    if strangers := [rank for rank in ranks if rank not in in_ferry]:
        raise ValueError(
            f"ranks {strangers} were not in the first group on the back end 'ferry', "
            "which must hold the ranks of all later ones"
        )
    return _backend.create(
        ranks=[in_ferry[rank] for rank in ranks],
        rank=options.group_rank,
        name="default_pg" if is_default else f"group {options.group_id}",
        timeout=options.timeout,
        stops_ferry=is_default and not start.by_launcher,
    )


def make_stream(device: torch.device) -> tuple[torch.Stream, int]:
    """For the extension, which is built without CUDA's headers."""
    stream = torch.cuda.Stream(device, priority=-1)
    return stream, stream.cuda_stream


def serve_launchers() -> None:
    """Lets env:// work under mpiexec and srun, where it would fail for want of its variables."""
    from_variables = _rendezvous_handlers["env"]

    def rendezvous(
        url: str, timeout: timedelta = dist.default_pg_timeout, **options: Any
    ) -> Iterator[tuple[dist.Store, int, int]]:
        global _start
        try:
            met = next(from_variables(url, timeout=timeout, **options))
        except ValueError:
            start = _running()
            if _backend.start_method() == "alone" or (start is not None and not start.by_launcher):
                raise
            if start is None:
                _backend.start_by_launcher(timeout)
            store, rank, size = _backend.launchers_store()
            _start = Start(list(range(size)), by_launcher=True)
            met = dist.PrefixStore(f"torch/{next(_meetings)}", store), rank, size
        yield met

    _rendezvous_handlers["env"] = rendezvous


def leave() -> None:
    start = _running()
    if start is None or start.process != os.getpid():
        return
    # After an uncaught exception the others must not wait for this rank, nor it for them.
    if (error := getattr(sys, "last_value", None)) is not None:
        _backend.abort(f"{type(error).__name__}: {error}")
    else:
        _backend.stop()
