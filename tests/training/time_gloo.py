"""Prints the median microseconds of a step of `ferry-bench reducer`, done with PyTorch's Gloo.

usage: time_gloo.py RANKS

As there, a step writes each gradient, last first, and a bucket starts as soon as it is full. The
gradients are views of their buckets and nothing is divided, which is Gloo's best case.
"""

import os
import statistics
import sys
import tempfile
import time

import torch
import torch.distributed as dist

WARM_STEPS, TIMED_STEPS = 2, 7


def resnet50_counts():
    def convolution(inputs, outputs, kernel):
        return [outputs * inputs * kernel * kernel, outputs, outputs]

    counts, channels = convolution(3, 64, 7), 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            counts += convolution(channels, width, 1) + convolution(width, width, 3)
            counts += convolution(width, 4 * width, 1)
            if block == 0:
                counts += convolution(channels, 4 * width, 1)
            channels = 4 * width
    counts += [1000 * channels, 1000]
    assert (len(counts), sum(counts)) == (161, 25_557_032)
    return counts


def make_buckets(rank):
    """Each bucket's buffer, with the views of its gradients and what to write to them."""
    sources = [torch.full((count,), rank + 1.0) for count in reversed(resnet50_counts())]
    limits = [dist._DEFAULT_FIRST_BUCKET_BYTES, 25 << 20]
    buckets = []
    for members in dist._compute_bucket_assignment_by_size(sources, limits)[0]:
        own = [sources[i] for i in members]
        buffer = torch.cat(own)
        buckets.append((buffer, list(zip(buffer.split([len(source) for source in own]), own))))
    return buckets


def time_step(buckets):
    dist.barrier()
    start = time.perf_counter()
    running = []
    for buffer, gradients in buckets:
        for view, source in gradients:
            view.copy_(source)
        running.append(dist.all_reduce(buffer, async_op=True))
    for work in running:
        work.wait()
    slowest = torch.tensor(time.perf_counter() - start)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return slowest.item()


def run_rank(rank, ranks, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=ranks)
    buckets = make_buckets(rank)
    seconds = [time_step(buckets) for _ in range(WARM_STEPS + TIMED_STEPS)][WARM_STEPS:]
    assert all(bool((buffer == ranks * (ranks + 1) / 2).all()) for buffer, _ in buckets)
    if rank == 0:
        print(round(statistics.median(seconds) * 1e6))
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    size = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(run_rank, (size, scratch), nprocs=size)
