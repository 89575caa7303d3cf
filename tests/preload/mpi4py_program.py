"""Collectives through mpi4py, on buffers and on pickled objects. tests/rigs/mpi4py runs it."""

import sys

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
ranks = np.arange(size)


def buffers():
    for dtype in (np.int8, np.uint16, np.int64, np.float32, np.float64, np.complex128):
        values = (np.arange(100_000) % 7 + rank).astype(dtype)
        world.Allreduce(MPI.IN_PLACE, values)
        assert (values == np.arange(100_000) % 7 * size + ranks.sum()).all()

    received = np.empty(size, dtype=int)
    world.Alltoall(100 * rank + ranks, received)
    assert (received == 100 * ranks + rank).all()

    own = np.empty(rank + 1, dtype=int)
    whole = np.repeat(ranks, ranks + 1)
    world.Reduce_scatter(whole + rank, own, list(ranks + 1), MPI.MAX)
    assert (own == rank + size - 1).all()
    gathered = np.empty_like(whole)
    world.Allgatherv(own, [gathered, ranks + 1])
    assert (gathered == whole + size - 1).all()


def columns():
    matrix = np.arange(500.0 * size).reshape(500, size)
    column = MPI.DOUBLE.Create_vector(500, 1, size).Create_resized(0, 8).Commit()
    own = np.empty(500)
    world.Scatter([matrix, 1, column], own)
    assert (own == matrix[:, rank]).all()


def objects():
    row = world.Create_cart([size]).Sub([True])
    assert row.bcast({"from": rank}, root=1) == {"from": 1}
    assert row.allgather("x" * rank) == ["x" * r for r in ranks]
    assert row.alltoall([(rank, r) for r in ranks]) == [(r, rank) for r in ranks]
    assert row.scatter(row.gather([rank] * rank)) == [rank] * rank
    row.Free()


def errors():
    try:
        world.Allreduce(MPI.IN_PLACE, np.zeros(rank + 1))
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_NOT_SAME
    else:
        raise AssertionError("the mismatch went unnoticed")


for check in (buffers, columns, objects, errors):
    check()
sys.stdout.write("passed\n")
