"""usage: bench.py LIBFERRY

Times a client and a server of each kind, in alternating batches. Python calls both, and its cost
is in every figure: more for Ferry, since ctypes is slower than PyTorch's bindings.
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from stores import FerryStore, load, pytorch_client, pytorch_server
from torch.distributed import TCPStore

BATCHES = 41
CALLS = 500
VALUE = b"v" * 64

Store = FerryStore | TCPStore


def set_and_get(store: Store) -> bytes:
    store.set(b"key", VALUE)
    return store.get(b"key")


OPERATIONS: dict[str, Callable[[Store], bool]] = {
    "set+get": lambda store: set_and_get(store) == VALUE,
    "get": lambda store: store.get(b"key") == VALUE,
    "add": lambda store: store.add(b"count", 1) > 0,
    "check": lambda store: store.check([b"key"]),
    "compare_set": lambda store: store.compare_set(b"key", VALUE, VALUE) == VALUE,
}


def microseconds(operation: Callable[[Store], bool], store: Store) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        if not operation(store):
            sys.exit("a store gave a wrong answer")
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    library = load(sys.argv[1])
    ferry_server, torch_server = FerryStore(library, serve=True), pytorch_server()
    stores = (FerryStore(library, ferry_server.port), pytorch_client(torch_server.port))
    print(f"PyTorch {torch.__version__}, loopback, median of {BATCHES} batches of {CALLS} calls")
    print(f"{'':12}{'Ferry, us':>12}{'PyTorch, us':>14}{'speed-up':>10}")
    for name, operation in OPERATIONS.items():
        batches = [[microseconds(operation, store) for store in stores] for _ in range(BATCHES)]
        ours, theirs = map(statistics.median, zip(*batches, strict=True))
        print(f"{name:12}{ours:12.1f}{theirs:14.1f}{theirs / ours:10.2f}")


main()
