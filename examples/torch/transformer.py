"""Times a small transformer on Ferry and on Gloo, in turns: DDP, FSDP2 and tensor-parallel decoding.

torchrun --nproc-per-node 2 transformer.py
"""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import ferry.torch  # noqa: F401

WIDTH, HEAD_WIDTH, LAYERS, VOCABULARY = 256, 32, 4, 1000

Cache = list[Tensor]
Step = Callable[[], object]


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attend = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        heads = self.attend(self.before_attention(x)).unflatten(-1, (-1, 3, HEAD_WIDTH))
        query, key, value = heads.permute(3, 0, 2, 1, 4)
        if cache is not None:
            cache[:] = [torch.cat(pair, 2) for pair in zip(cache, (key, value))] or [key, value]
            key, value = cache
        attended = nn.functional.scaled_dot_product_attention(
            query, key, value, is_causal=cache is None
        )
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.down(nn.functional.gelu(self.up(self.before_mlp(x))))


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.predict = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: Tensor, caches: list[Cache] | None = None) -> Tensor:
        x = self.embed(tokens)
        for index, block in enumerate(self.blocks):
            x = block(x, caches[index] if caches else None)
        return self.predict(x).clone()  # FSDP2 warns of a view


def with_ddp(model: nn.Module, mesh: DeviceMesh) -> nn.Module:
    group = mesh.get_group()
    model = nn.parallel.DistributedDataParallel(
        model, process_group=group, gradient_as_bucket_view=True
    )
    if dist.get_backend(group) == "fake":  # whose futures DDP cannot read
        model.register_comm_hook(None, noop_hook)
    return model


def with_fsdp(model: nn.Module, mesh: DeviceMesh) -> nn.Module:
    for module in (*model.blocks, model):
        fully_shard(module, mesh=mesh)
    return model


def with_tensor_parallelism(model: nn.Module, mesh: DeviceMesh) -> nn.Module:
    for block in model.blocks:
        plan = {
            "attend": ColwiseParallel(),
            "mix": RowwiseParallel(),
            "up": ColwiseParallel(),
            "down": RowwiseParallel(),
        }
        parallelize_module(block, mesh, plan)
    return model


def training(model: nn.Module, tokens: Tensor) -> Step:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, foreach=False)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(
            model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten()
        ).backward()
        optimizer.step()

    return step


def decoding(model: nn.Module, length: int) -> Step:
    def step() -> list[int]:
        caches: list[Cache] = [[] for _ in model.blocks]
        tokens = [1]
        with torch.no_grad():
            for _ in range(length):
                tokens.append(int(model(torch.tensor([tokens[-1:]]), caches).argmax()))
        return tokens

    return step


def seconds_of(step: Step) -> float:
    dist.barrier()
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


@contextlib.contextmanager
def groups_to_compare() -> Iterator[dict[str, DeviceMesh]]:
    """PyTorch's back end "fake" moves nothing, so it shows what all but communication takes."""
    import torch.testing._internal.distributed.fake_pg  # noqa: F401

    dist.init_process_group("ferry")
    yield {
        # Without their names the meshes would be equal, and DTensor's caches would mix them up.
        name: DeviceMesh.from_group(dist.new_group(backend=name), "cpu", mesh_dim_names=(name,))
        for name in ("ferry", "gloo", "fake")
    }
    dist.destroy_process_group()


def main() -> None:
    torch.set_num_threads(1)
    with groups_to_compare() as meshes:
        tokens = torch.randint(
            VOCABULARY, (4, 33), generator=torch.Generator().manual_seed(dist.get_rank())
        )
        runs: dict[str, Callable[[DeviceMesh], Step]] = {
            "a DDP step": lambda mesh: training(with_ddp(Transformer(), mesh), tokens),
            "an FSDP2 step": lambda mesh: training(with_fsdp(Transformer(), mesh), tokens),
            "decoding 20 tokens": lambda mesh: decoding(
                with_tensor_parallelism(Transformer(), mesh), 20
            ),
        }
        for title, prepare in runs.items():
            steps = {name: prepare(mesh) for name, mesh in meshes.items()}
            rounds = [{name: seconds_of(step) for name, step in steps.items()} for _ in range(24)]
            ferrys, gloos, idle = (
                statistics.median(times[name] for times in rounds[3:]) for name in steps
            )
            if dist.get_rank() == 0:
                print(
                    f"{title}: Ferry {1e3 * ferrys:.1f} ms ({1 - idle / ferrys:.0%} communication), "
                    f"Gloo {1e3 * gloos:.1f} ms ({1 - idle / gloos:.0%}), speed-up {gloos / ferrys:.2f}"
                )


if __name__ == "__main__":
    main()
