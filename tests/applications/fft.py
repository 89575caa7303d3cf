"""mpi4py-fft's transforms of a cube, there and back. Prints seconds and the answer."""

import time

import numpy as np
from mpi4py import MPI
from mpi4py_fft import PFFT, newDistArray

world = MPI.COMM_WORLD
fft = PFFT(world, (128,) * 3, dtype=np.complex128, grid=(-1,))
field = newDistArray(fft, False)
field[:] = np.random.default_rng(world.rank).random(field.shape)

world.Barrier()
start = time.perf_counter()
for _ in range(30):
    field = fft.backward(fft.forward(field))
seconds = time.perf_counter() - start
answer = world.allreduce(float(np.abs(fft.forward(field)).sum()))
if world.rank == 0:
    print(seconds, answer)
