"""usage: interoperate.py LIBFERRY STORE_TEST"""

import os
import socket
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import torch
from stores import HOST, FerryStore, load, pytorch_client, pytorch_server
from torch.distributed import DistError, PrefixStore, TCPStore

FERRY = load(sys.argv[1])
STORE_TEST = sys.argv[2]


class PyTorchOnFerrysServer(unittest.TestCase):
    def setUp(self):
        self.ferry = FerryStore(FERRY, serve=True)
        self.torch = pytorch_client(self.ferry.port)

    def test_both_see_the_same_keys(self):
        PrefixStore("job", self.torch).set("a", b"\0from PyTorch")
        self.assertEqual(self.ferry.get(b"job/a"), b"\0from PyTorch")
        self.ferry.set(b"b", b"from Ferry")
        self.assertEqual(self.torch.get("b"), b"from Ferry")

    def test_add_and_compare_set(self):
        self.assertEqual([self.torch.add("n", 5), self.torch.add("n", -7)], [5, -2])
        self.assertEqual(self.torch.get("n"), b"-2")
        swaps = [("a", "b"), ("", "b"), ("x", "c"), ("b", "c"), ("", "z")]
        answers = [self.torch.compare_set("k", *swap) for swap in swaps]
        self.assertEqual(b"".join(answers), b"abbcc")

    def test_lists_append_delete_and_count(self):
        keys = [f"rank/{rank}" for rank in range(5000)]
        values = [os.urandom(rank % 300) for rank in range(5000)]
        self.torch.multi_set(keys, values)
        self.assertEqual(self.torch.multi_get(keys), values)
        self.torch.append("rank/0", "tail")
        self.assertEqual(self.torch.get("rank/0"), b"tail")
        self.assertTrue(self.torch.check(keys))
        self.assertTrue(self.torch.delete_key("rank/7"))
        self.assertFalse(self.torch.delete_key("rank/7"))
        self.assertFalse(self.torch.check(keys))
        self.assertEqual(self.torch.num_keys(), 4999)

    def test_the_largest_key_and_value(self):
        value = os.urandom(8 << 20)
        self.torch.set("k" * 8191, value)
        self.assertTrue(self.torch.get("k" * 8191) == value)

    def test_a_wait_times_out_and_a_later_one_ends(self):
        with self.assertRaises(DistError):
            self.torch.wait(["late"], timedelta(milliseconds=50))
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(self.torch.get, "late")
            self.assertRaises(TimeoutError, waiting.result, 0.05)
            self.ferry.set(b"late", b"here")
            self.assertEqual(waiting.result(), b"here")

    def test_workers_join(self):
        with socket.socket() as held, ThreadPoolExecutor() as threads:
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind((HOST, 0))
            port = held.getsockname()[1]
            serving = threads.submit(FerryStore, FERRY, port, serve=True, workers=2)
            self.assertRaises(TimeoutError, serving.result, 0.2)
            pytorch_client(port, world_size=2)
            self.assertEqual(serving.result().port, port)

    def test_a_token_keeps_it_out(self):
        guarded = FerryStore(FERRY, serve=True, token=b"secret")
        with self.assertRaises(RuntimeError):
            TCPStore(HOST, guarded.port, timeout=timedelta(seconds=1))

    def test_a_process_group_starts(self):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"

        def reduce(rank):
            group = torch.distributed.ProcessGroupGloo(pytorch_client(self.ferry.port), rank, 2)
            tensor = torch.tensor([10 + rank])
            group.allreduce([tensor]).wait()
            return tensor.item()

        with ThreadPoolExecutor() as threads:
            self.assertEqual(list(threads.map(reduce, range(2))), [21, 21])


class FerryOnPyTorchsServer(unittest.TestCase):
    def conform(self, server):
        environment = {**os.environ, "PYTORCH_STORE_PORT": str(server.port)}
        command = [STORE_TEST, "--gtest_filter=*Conformance*", "--gtest_brief=1"]
        subprocess.run(command, env=environment, check=True, timeout=300)

    def test_with_libuv(self):
        self.conform(pytorch_server())

    def test_without_libuv(self):
        self.conform(pytorch_server(use_libuv=False))

    def test_workers_count_in_its_key(self):
        server = pytorch_server()
        FerryStore(FERRY, server.port, workers=2)
        self.assertEqual(server.num_keys(), 1)
        pytorch_client(server.port, world_size=2)
        self.assertEqual(server.num_keys(), 1)


print("PyTorch", torch.__version__, flush=True)
unittest.main(argv=sys.argv[:1], verbosity=2)
