"""PyTorch's own DistributedTest on three ranks: every test that it would run for Gloo.

    pytorchs_suite.py [PATTERN]

Prints a line for each test whose name matches, and fails if any of them does.
"""

import logging
import multiprocessing
import os
import re
import sys
import tempfile
import unittest
import warnings

EXCEPTIONS = {
    "test_ddp_logging_data_cpu": "DDP's log calls every back end of another maker 'custom'",
    "test_monitored_barrier_gloo.*": "PyTorch refuses monitored_barrier to every back end but Gloo",
}

# The suite chooses its tests, and some of their steps, by this name.
os.environ.update(BACKEND="gloo", WORLD_SIZE="3", GLOO_SOCKET_IFNAME="lo")
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or else every test wants a GPU for each rank
warnings.simplefilter("ignore")

import torch
import torch._dynamo
from torch.testing._internal.distributed import distributed_test

import ferry.torch  # noqa: F401

start = torch.distributed.init_process_group
torch.distributed.init_process_group = lambda backend, **options: start("ferry", **options)
distributed_test.PROFILING_SUPPORTED_BACKENDS.append("ferry")
distributed_test.SEND_RECV_PROFILING_SUPPORTED_BACKENDS.append("ferry")
logging.disable(logging.INFO)


class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
    def setUp(self):
        super().setUp()
        # PyTorch would spawn them, and each would take seconds to import all this again.
        self._start_processes(multiprocessing.get_context("fork").Process)


def outcome_of(name):
    for pattern, reason in EXCEPTIONS.items():
        if re.fullmatch(pattern, name):
            return f"left out, {reason}"
    distributed_test.BACKEND = "ferry" if name == "test_get_backend" else "gloo"
    result = unittest.TestResult()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TEMP_DIR"] = folder
        for part in ("barrier", "test_dir"):
            os.mkdir(f"{folder}/{part}")
        unittest.TestSuite([Suite(name)]).run(result)
    for _, trace in result.errors + result.failures:
        print(trace, file=sys.stderr)
    if not result.wasSuccessful():
        return "FAILED"
    return f"skipped, {result.skipped[0][1]}".replace("\n", " ") if result.skipped else "passed"


def main():
    torch.set_num_threads(1)
    outcomes = []
    for name in unittest.defaultTestLoader.getTestCaseNames(Suite):
        if re.search(sys.argv[1] if sys.argv[1:] else "", name):
            outcomes.append(outcome_of(name))
            print(name, outcomes[-1], flush=True)
    sys.exit("FAILED" in outcomes or "passed" not in outcomes)


if __name__ == "__main__":
    main()
