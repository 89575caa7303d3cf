"""Times four collectives on Ferry and on Gloo, in alternating batches in one process.

torchrun --nproc-per-node 2 collectives.py
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist
import torch.testing._internal.distributed.fake_pg

import ferry.torch  # noqa: F401

SIZES = (8, 256, 4 << 10, 32 << 10, 256 << 10, 2 << 20, 16 << 20)
# PyTorch 2.13 has renamed it.
ALL_GATHER = getattr(dist, "all_gather_single", dist.all_gather_into_tensor)


def calls_of(size: int) -> dict[str, Callable[..., object]]:
    """`size` is the bytes of one rank's block."""
    block = torch.zeros(size // 4)
    blocks, received = (block.repeat(dist.get_world_size()) for _ in range(2))
    return {
        "all_reduce": partial(dist.all_reduce, block),
        "broadcast": partial(dist.broadcast, block, 0),
        "all_gather": partial(ALL_GATHER, received, block),
        "all_to_all": partial(dist.all_to_all_single, received, blocks),
    }


def microseconds(call: Callable[..., object], group: dist.ProcessGroup, repeats: int) -> float:
    """On the slowest rank."""
    dist.barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        call(group=group)
    slowest = torch.tensor(1e6 * (time.perf_counter() - start) / repeats)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return float(slowest)


def main() -> None:
    torch.set_num_threads(1)
    dist.init_process_group("ferry")
    # "fake" moves nothing, and so shows PyTorch's own cost of a call.
    groups = [dist.new_group(backend=name) for name in ("ferry", "gloo", "fake")]
    ratios = []
    lines = [
        f"{'call':12}{'bytes':>9}{'Ferry, us':>12}{'Gloo, us':>12}{'fake, us':>12}{'speed-up':>10}"
    ]
    for size in SIZES:
        for name, call in calls_of(size).items():
            repeats = max(2, min(50, (4 << 20) // size))
            rounds = [[microseconds(call, group, repeats) for group in groups] for _ in range(8)]
            ferrys, gloos, fakes = (statistics.median(times) for times in zip(*rounds[1:]))
            ratios.append(gloos / ferrys)
            lines.append(
                f"{name:12}{size:9}{ferrys:12.1f}{gloos:12.1f}{fakes:12.1f}{ratios[-1]:10.1f}"
            )
    if dist.get_rank() == 0:
        print(
            *lines,
            f"Geometric mean {statistics.geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}",
            sep="\n",
        )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
