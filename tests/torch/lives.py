"""Starting, stopping and failing. Each test starts processes of its own."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from datetime import timedelta
from pathlib import Path

import torch
import torch._dynamo
import torch.distributed as dist
from support import values

os.environ["GLOO_SOCKET_IFNAME"] = "lo"


def check_sum(ranks, group=None):
    tensor = values(dist.get_rank(), (5,))
    dist.all_reduce(tensor, group=group)
    assert torch.equal(tensor, sum(values(rank, (5,)) for rank in ranks))


def interrupt_when_blocked():
    """Presses Ctrl-C once the main thread has been asleep at one instruction for a while."""
    main = threading.main_thread()

    def press():
        seen = []
        while len(seen) < 5 or len(set(seen[-5:])) > 1:
            time.sleep(0.01)
            frame = sys._current_frames()[main.ident]
            state = Path(f"/proc/self/task/{main.native_id}/stat").read_text().rsplit(") ")[-1][0]
            if state == "S":
                seen.append((frame.f_code, frame.f_lasti))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()


class Lives(unittest.TestCase):
    def on_ranks(self, size, body, exit_codes=None):
        """Calls body(rank, start), where start(...) is init_process_group."""

        def run(rank):
            def start(backend="ferry", meeting="first", world_size=size, **options):
                dist.init_process_group(
                    backend,
                    f"file://{folder}/{meeting}",
                    rank=rank,
                    world_size=world_size,
                    **options,
                )

            body(rank, start)
            if dist.is_initialized():
                dist.destroy_process_group()

        with tempfile.TemporaryDirectory() as folder:
            ranks = [
                multiprocessing.get_context("fork").Process(target=run, args=(rank,))
                for rank in range(size)
            ]
            for process in ranks:
                process.start()
            for process in ranks:
                process.join(60)
                process.kill()
        self.assertEqual([process.exitcode for process in ranks], exit_codes or [0] * size)

    def raises(self, text):
        return self.assertRaisesRegex(dist.DistBackendError, text)

    def test_starts_again_with_fewer_ranks(self):
        def body(rank, start):
            start()
            check_sum(range(3))
            stale = dist.group.WORLD
            dist.destroy_process_group()
            if rank < 2:
                start(meeting="second", world_size=2)
                check_sum(range(2))
            with self.assertRaisesRegex(ValueError, "destroyed|not running"):
                stale.allreduce([torch.ones(1)])

        self.on_ranks(3, body)

    def test_serves_one_device_or_some_groups(self):
        def body(rank, start):
            start("cpu:ferry")
            check_sum(range(3))
            check_sum(range(3), dist.new_group(backend="gloo"))
            dist.destroy_process_group()
            for meeting in ("second", "third"):
                start("gloo", meeting)
                group = dist.new_group([1, 2], backend="ferry")
                if rank > 0:
                    check_sum([1, 2], group)
                if rank == 1 and meeting == "third":
                    with self.assertRaisesRegex(
                        ValueError, r"ranks \[0\] were not in the first group"
                    ):
                        dist.new_group([0, 1], backend="ferry", use_local_synchronization=True)
                dist.barrier()
                dist.destroy_process_group()

        self.on_ranks(3, body)

    def test_shapes_differ(self):
        def body(rank, start):
            start()
            for wait in (lambda work: work.wait(), lambda work: work.get_future().wait()):
                group = dist.new_group()
                with self.assertRaisesRegex(
                    RuntimeError, "all_reduce.*rank 1 passed 12|all_reduce.*rank 0 passed 8"
                ):
                    wait(dist.all_reduce(torch.ones(2 + rank, 4), group=group, async_op=True))
            if rank == 0:
                dist.send(torch.ones(3), 1)
            else:
                with self.raises("recv: rank 0 sent 3 elements.*rank 1 passed a tensor of 5"):
                    dist.recv(torch.ones(5), 0)
            dist.barrier()
            with self.raises(
                'all_reduce #\\d+ on "default_pg": rank . passed (8|12) float32, rank . passed (8|12)'
            ):
                dist.all_reduce(torch.ones(2 + rank, 4))

        self.on_ranks(2, body)

    def test_a_straggler_is_named(self):
        short = timedelta(seconds=2)  # long enough for both of the others to arrive

        def body(rank, start):
            start()
            groups = [dist.new_group() for _ in range(3)]
            groups[0]._get_backend(torch.device("cpu")).set_timeout(short)
            if rank != 2:
                with self.raises("all_reduce.*timed out after 2 s: rank 2 has not arrived"):
                    dist.all_reduce(torch.ones(1), group=groups[0])
                with self.raises("broadcast.*timed out after 2 s: rank 2"):
                    dist.broadcast(torch.ones(1), 2, group=groups[1], async_op=True).wait(short)
                options = dist.BarrierOptions()
                options.timeout = short
                with self.assertRaisesRegex(RuntimeError, "barrier.*timed out after 2 s: rank 2"):
                    groups[2].barrier(options).get_future().wait()
            dist.barrier()

        self.on_ranks(3, body)

    def test_a_rank_that_never_starts_is_named(self):
        def body(rank, start):
            if rank == 0:
                with self.raises("rank 1"):
                    start(timeout=timedelta(seconds=1))

        self.on_ranks(2, body)

    def test_a_dead_rank_is_named(self):
        def body(rank, start):
            start()
            dist.barrier()
            if rank == 1:
                time.sleep(0.2)
                os.kill(os.getpid(), signal.SIGKILL)
            with self.raises("all_gather.*rank 1"):
                dist.all_gather([torch.ones(1) for _ in range(3)], torch.ones(1))

        self.on_ranks(3, body, [0, -signal.SIGKILL, 0])

    def test_ctrl_c_ends_a_wait(self):
        def body(rank, start):
            start()
            waits = [
                lambda group: dist.barrier(group),
                lambda group: dist.recv(torch.ones(1), 1, group),
                lambda group: (
                    (work := dist.barrier(group, async_op=True)).get_future() and work.wait()
                ),
            ]
            for wait in waits:
                group = dist.new_group()
                if rank == 0:
                    with self.assertRaises(KeyboardInterrupt):
                        interrupt_when_blocked()
                        wait(group)
                dist.barrier()
                with self.raises("rank 0.*interrupted"):
                    dist.barrier(group)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.on_ranks(2, body)

    def test_ctrl_c_ends_a_start(self):
        def body(rank, start):
            if rank == 0:
                with self.assertRaises(KeyboardInterrupt):
                    interrupt_when_blocked()
                    start()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.on_ranks(2, body)

    def test_an_uncaught_exception_reaches_the_others(self):
        program = """if True:
            import sys, torch, torch.distributed as dist, ferry.torch
            dist.init_process_group("ferry", sys.argv[1], rank=int(sys.argv[2]), world_size=2)
            dist.barrier()
            if dist.get_rank() == 1:
                raise KeyError("no such sample")
            dist.all_reduce(torch.ones(1))"""
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", program, f"file://{folder}/store"]
            ranks = [
                subprocess.Popen([*command, rank], stderr=subprocess.PIPE, text=True)
                for rank in "01"
            ]
            errors = [rank.communicate(timeout=60)[1] for rank in ranks]
        self.assertEqual([rank.returncode for rank in ranks], [1, 1])
        self.assertTrue(
            re.search("DistBackendError: .*rank 1.*no such sample", errors[0]), errors[0]
        )


if __name__ == "__main__":
    unittest.main(warnings="ignore")
