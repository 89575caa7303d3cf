"""Compares bucket assignment, RNN shapes and device names with PyTorch's, on seeded inputs.

usage: compare_with_pytorch.py LIBFERRY
"""

import ctypes
import itertools
import random
import sys
from ctypes import Structure, byref, c_char, c_int, c_size_t, c_uint64, c_void_p, sizeof

import torch
import torch.distributed as dist

FERRY_TYPES = {torch.float16: 11, torch.float32: 13, torch.float64: 14}
NO_PEER, HOST, CURRENT = -103, -1, -2

ferry = ctypes.CDLL(sys.argv[1])


def struct(**fields):
    return type("Struct", (Structure,), {"_fields_": list(fields.items())})


Tensor = struct(
    data=c_void_p, count=c_size_t, dtype=c_int, dims=c_int, shape=c_void_p, name=c_void_p,
    reserved=c_uint64,
)  # fmt: skip
Range = struct(first=c_size_t, n=c_size_t, limit=c_size_t, reserved=c_uint64)
Rnn = struct(
    size=c_size_t, mode=c_int, layers=c_int, input_size=c_size_t, hidden_size=c_size_t,
    bidirectional=c_int, matrices_first=c_int,
)  # fmt: skip
RnnParam = struct(
    name=c_char * 32, role=c_int, layer=c_int, direction=c_int, dims=c_int, shape=c_size_t * 2,
    count=c_size_t, offset=c_size_t, reserved=c_uint64 * 2,
)  # fmt: skip
RemoteDevice = struct(size=c_size_t, rank=c_int, device=c_int, worker=c_char * 128)


def array(kind, values):
    return (kind * len(values))(*values) if values else None


def ferry_buckets(tensors, limits, sparse, indices):
    n = len(tensors)
    described = array(Tensor, [Tensor(None, t.numel(), FERRY_TYPES[t.dtype]) for t in tensors])
    members, ranges, count = (c_size_t * n)(), (Range * n)(), c_size_t()
    status = ferry.ferry_assign_buckets(
        described, c_size_t(n), array(c_size_t, limits), c_size_t(len(limits)),
        array(c_int, sparse), array(c_size_t, indices), members, ranges, byref(count),
    )  # fmt: skip
    assert status == 0
    return [(members[r.first : r.first + r.n], r.limit) for r in ranges[: count.value]]


def compare_buckets(rng):
    n = rng.randint(1, 40)
    types = rng.sample(list(FERRY_TYPES), rng.randint(1, 3))
    tensors = [torch.empty(rng.randint(0, 60), dtype=rng.choice(types)) for _ in range(n)]
    limits = [rng.randint(1, 100) * 4 for _ in range(rng.randint(1, 3))]
    indices = rng.choice([[], rng.sample(range(n), n)])
    # With both, PyTorch looks a tensor's flag up by its new label.
    sparse = [] if indices else rng.choice([[], [rng.random() < 0.2 for _ in range(n)]])
    theirs = list(zip(*dist._compute_bucket_assignment_by_size(tensors, limits, sparse, indices)))
    ours = ferry_buckets(tensors, limits, sparse, indices)
    if indices:  # PyTorch closes the leftovers of several types in the order of a hash table
        for buckets in (ours, theirs):
            buckets[-len(types) :] = sorted(buckets[-len(types) :])
    assert ours == theirs, (ours, theirs)


def compare_rnn(rng):
    mode, layers, bidirectional = rng.randrange(4), rng.randint(1, 12), rng.random() < 0.5
    inputs, hidden = rng.randint(1, 9), rng.randint(1, 9)
    name = ["RNN_RELU", "RNN_TANH", "LSTM", "GRU"][mode]
    module = torch.nn.RNNBase(name, inputs, hidden, layers, bidirectional=bidirectional)
    offsets = itertools.accumulate((p.numel() for p in module.parameters()), initial=0)
    theirs = [(key, list(p.shape), at) for (key, p), at in zip(module.named_parameters(), offsets)]

    rnn = Rnn(sizeof(Rnn), mode, layers, inputs, hidden, bidirectional)
    params, n, count = (RnnParam * 96)(), c_size_t(), c_size_t()
    assert ferry.ferry_rnn_params(byref(rnn), params, c_size_t(96), byref(n), byref(count)) == 0
    ours = [(p.name.decode(), p.shape[: p.dims], p.offset) for p in params[: n.value]]
    assert ours == theirs, (ours, theirs)
    assert count.value == len(torch.nn.utils.parameters_to_vector(module.parameters()))


def pytorch_device(text):
    try:
        remote = dist._remote_device(text)
    except (ValueError, RuntimeError):
        return None
    device = remote.device()
    ordinal = HOST if device.type == "cpu" else CURRENT if device.index is None else device.index
    return (
        NO_PEER if remote.rank() is None else remote.rank(),
        remote.worker_name() or "",
        ordinal,
    )


def compare_device(text):
    parsed = RemoteDevice(sizeof(RemoteDevice))
    refused = ferry.ferry_parse_remote_device(text.encode(), byref(parsed))
    ours = None if refused else (parsed.rank, parsed.worker.decode(), parsed.device)
    assert ours == pytorch_device(text), (text, ours, pytorch_device(text))


def main():
    rng = random.Random(7)
    for _ in range(3000):
        compare_buckets(rng)
    for _ in range(300):
        compare_rnn(rng)
    words = ["", "cpu", "cpu:0", "cuda", "cuda:3", "cuda:-1", "cuda:x", "rank", "rank:", "rank:12"]
    words += ["rank:-1", "rank:1:2", "ps", "ps:1"]
    names = ["/".join(parts) for n in (1, 2, 3) for parts in itertools.product(words, repeat=n)]
    for text in names:
        compare_device(text)
    print(
        f"3000 assignments, 300 networks and {len(names)} names equal PyTorch {torch.__version__}"
    )


main()
