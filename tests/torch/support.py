"""For test programs that run on every rank of a job."""

import os
import sys
import unittest

import torch
import torch.distributed as dist

import ferry.torch  # noqa: F401

# "cpu", "cuda", or "standin" for the device of standin_device.cpp.
DEVICE = os.environ.get("TEST_DEVICE", "cpu")
BACKEND = "ferry"
if DEVICE == "standin":
    import standin_device

    BACKEND = standin_device.register()

torch.set_num_threads(1)


def values(rank, shape, dtype=torch.float32, label=0):
    """Small whole numbers that differ by rank and position, on the CPU."""
    generator = torch.Generator().manual_seed(1000 * label + rank)
    made = torch.randint(1, 8, shape, generator=generator)
    if dtype.is_complex:
        return torch.complex(made.float(), made.flip(-1).float()).to(dtype)
    return (made % 2 if dtype == torch.bool else made).to(dtype)


def as_bytes(tensor):
    return tensor.cpu().contiguous().reshape(-1).view(torch.uint8)


class RankTest(unittest.TestCase):
    def setUp(self):
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.ranks = range(self.size)
        self.left, self.right = (self.rank - 1) % self.size, (self.rank + 1) % self.size

    def own(self, shape, dtype=torch.float32, label=0):
        return values(self.rank, shape, dtype, label).to(DEVICE)

    def blank(self, shape, dtype=torch.float32):
        return torch.zeros(shape, dtype=dtype).to(DEVICE)

    def same(self, got, expected):
        if isinstance(got, list):
            self.assertEqual(len(got), len(expected))
            for each, other in zip(got, expected):
                self.same(each, other)
        else:
            self.assertEqual((got.shape, got.dtype), (expected.shape, expected.dtype))
            self.assertTrue(
                torch.equal(as_bytes(got), as_bytes(expected)), f"{got.cpu()} is not {expected}"
            )


def main(starts=True):
    """A failure ends the rank at once, since the others would wait for it."""
    if starts:
        dist.init_process_group(BACKEND)
    result = unittest.main(exit=False, failfast=True, warnings="ignore").result
    if not result.wasSuccessful() or result.testsRun == 0:
        sys.stderr.flush()
        os._exit(1)
    if starts:
        dist.destroy_process_group()
