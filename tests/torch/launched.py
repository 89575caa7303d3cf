"""Under any launcher: starts twice, uses the store, and exits without destroying its group."""

import torch
import torch.distributed as dist
from support import values

for life in range(2):
    if dist.is_initialized():
        dist.destroy_process_group()
    dist.init_process_group("ferry")
    rank, size = dist.get_rank(), dist.get_world_size()
    assert size > 1
    tensor = values(rank, (5,), label=life)
    dist.all_reduce(tensor)
    assert torch.equal(tensor, sum(values(other, (5,), label=life) for other in range(size)))

    store = dist.distributed_c10d._get_default_store()
    store.set(f"{life}/{rank}", "x" * 5000 * rank)
    assert store.get(f"{life}/{size - 1}") == b"x" * 5000 * (size - 1)
    assert store.compare_set(f"{life}/winner", "", str(rank)) == store.get(f"{life}/winner")
    assert 1 <= store.add(f"{life}/count", 1) <= size
    assert not store.check(["absent"])

dist.broadcast(torch.ones(1_000_000), src=0, async_op=True)
