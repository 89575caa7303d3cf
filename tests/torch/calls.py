"""Every call of torch.distributed, on 2 ranks or more."""

import functools
import itertools
import operator
import threading
import time
import unittest

import torch
import torch.distributed as dist
from support import DEVICE, RankTest, main, values
from torch.distributed import ReduceOp

TYPES = [
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(
        torch.float8_e4m3fn,
        torch.float8_e5m2,
        torch.float16,
        torch.bfloat16,
        torch.float32,
        torch.float64,
    ),
    *(torch.complex64, torch.complex128),
]
COMBINE = {
    ReduceOp.SUM: operator.add,
    ReduceOp.PRODUCT: operator.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: operator.and_,
    ReduceOp.BOR: operator.or_,
    ReduceOp.BXOR: operator.xor,
}
on_cpu = unittest.skipUnless(DEVICE == "cpu", "is for the CPU")


def strided(tensor):
    """The same values, with gaps between them and in another order."""
    room = torch.zeros((*reversed(tensor.shape), 2), dtype=tensor.dtype).to(tensor.device)
    return room[..., 1].permute(*reversed(range(tensor.dim()))).copy_(tensor)


class Collectives(RankTest):
    """Each runs blocking and asynchronously, on dense and strided tensors, and on empty ones."""

    def forms(self):
        for is_async, is_strided, shape in itertools.product(
            (False, True), (False, True), ((3, 5), (0, 2), (300, 251))
        ):
            lay = strided if is_strided and self.rank != 1 else lambda tensor: tensor

            def run(function, *arguments, is_async=is_async, **options):
                work = function(*arguments, async_op=is_async, **options)
                if is_async:
                    work.wait()

            yield run, lay, shape

    def total(self, shape, label=0):
        return sum(values(rank, shape, label=label) for rank in self.ranks)

    def test_broadcast(self):
        for run, lay, shape in self.forms():
            tensor = lay(self.own(shape))
            run(dist.broadcast, tensor, src=self.size - 1)
            self.same(tensor, values(self.size - 1, shape))

    def test_reductions(self):
        for run, lay, shape in self.forms():
            tensor, to_root = lay(self.own(shape)), lay(self.own(shape))
            run(dist.all_reduce, tensor)
            run(dist.reduce, to_root, dst=0)
            self.same(tensor, self.total(shape))
            self.same(to_root, self.total(shape) if self.rank == 0 else values(self.rank, shape))

    def test_gathers(self):
        for run, lay, shape in self.forms():
            tensor, expected = lay(self.own(shape)), [values(rank, shape) for rank in self.ranks]
            everywhere, at_root = ([lay(self.blank(shape)) for _ in self.ranks] for _ in range(2))
            single = lay(self.blank((self.size * shape[0], shape[1])))
            run(dist.all_gather, everywhere, tensor)
            run(dist.gather, tensor, at_root if self.rank == 0 else None, dst=0)
            run(dist.all_gather_into_tensor, single, tensor)
            self.same(everywhere, expected)
            self.same(single, torch.cat(expected))
            if self.rank == 0:
                self.same(at_root, expected)

    def test_scatters(self):
        for run, lay, shape in self.forms():
            blocks = [lay(self.own(shape, label=to)) for to in self.ranks]
            whole = lay(torch.cat([block.cpu() for block in blocks]).to(DEVICE))
            scattered, of_list, of_single = (lay(self.blank(shape)) for _ in range(3))
            run(dist.scatter, scattered, blocks if self.rank == 0 else None, src=0)
            run(dist.reduce_scatter, of_list, blocks)
            run(dist.reduce_scatter_tensor, of_single, whole)
            self.same(scattered, values(0, shape, label=self.rank))
            self.same([of_list, of_single], [self.total(shape, self.rank)] * 2)

    def test_all_to_all(self):
        for run, lay, (rows, columns) in self.forms():
            for is_even in (True, False):
                out_splits = [
                    rows + (0 if is_even else 2 * source + self.rank) for source in self.ranks
                ]
                in_splits = [rows + (0 if is_even else 2 * self.rank + to) for to in self.ranks]
                blocks = [
                    values(self.rank, (in_splits[to], columns), label=to) for to in self.ranks
                ]
                expected = [
                    values(source, (out_splits[source], columns), label=self.rank)
                    for source in self.ranks
                ]
                received = [lay(self.blank(block.shape)) for block in expected]
                single = lay(self.blank((sum(out_splits), columns)))
                run(dist.all_to_all, received, [lay(block.to(DEVICE)) for block in blocks])
                run(
                    dist.all_to_all_single,
                    single,
                    lay(torch.cat(blocks).to(DEVICE)),
                    *(() if is_even else (out_splits, in_splits)),
                )
                self.same(received, expected)
                self.same(single, torch.cat(expected))


class Elements(RankTest):
    def test_every_type_moves(self):
        for dtype in [*TYPES, torch.uint16, torch.uint64, torch.float8_e4m3fnuz]:
            gathered = [self.blank((9,), dtype) for _ in self.ranks]
            dist.all_gather(gathered, self.own((9,), dtype))
            self.same(gathered, [values(rank, (9,), dtype) for rank in self.ranks])

    def test_every_operator_rounds_once(self):
        for dtype, op in itertools.product(TYPES, [*COMBINE, ReduceOp.AVG]):
            is_bitwise = op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)
            is_exact = not (dtype.is_floating_point or dtype.is_complex)
            if (is_bitwise and not is_exact) or (op == ReduceOp.AVG and is_exact):
                continue
            if dtype.is_complex and op != ReduceOp.SUM:
                continue
            wide = torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype
            result = functools.reduce(
                COMBINE.get(op, operator.add),
                [values(rank, (40,), dtype).to(wide) for rank in self.ranks],
            )
            if dtype == torch.float8_e4m3fn:
                result = result.clamp(max=448)
            tensor = self.own((40,), dtype)
            dist.all_reduce(tensor, op)
            self.same(tensor, (result / self.size if op == ReduceOp.AVG else result).to(dtype))

    @unittest.skipIf(DEVICE == "standin", "needs arithmetic on the device")
    def test_each_rank_has_its_own_factor(self):
        for factor in (self.rank + 0.5, torch.tensor([self.rank + 0.5], device=DEVICE)):
            tensor = self.own((7,))
            dist.all_reduce(tensor, dist._make_nccl_premul_sum(factor))
            self.same(tensor, sum(values(rank, (7,)) * (rank + 0.5) for rank in self.ranks))

    def test_buffers_may_overlap(self):
        whole = self.blank((self.size, 4))
        whole[0].copy_(self.own((4,)))
        dist.all_gather_into_tensor(whole, whole[0:1])
        self.same(whole, torch.stack([values(rank, (4,)) for rank in self.ranks]))
        dist.reduce_scatter_tensor(whole[0:1], whole)
        self.same(whole[0], self.size * values(self.rank, (4,)))

    @on_cpu
    def test_a_parameter_can_be_written(self):
        parameter = torch.nn.Parameter(self.own((4, 3)).t())
        dist.broadcast(parameter, src=0, async_op=True).wait()
        self.same(parameter.detach(), values(0, (4, 3)).t())

    @on_cpu
    def test_sparse_tensors_are_summed_or_refused_by_name(self):
        def dense(rank):
            return values(rank, (6, 3)) * (torch.arange(6) < 2 * rank).unsqueeze(1)

        tensor = dense(self.rank).to_sparse(1)
        dist.all_reduce(tensor)
        self.same(tensor.to_dense(), sum(map(dense, self.ranks)))
        with self.assertRaisesRegex(NotImplementedError, "sparse tensors only with SUM"):
            dist.all_reduce(tensor, ReduceOp.MAX)
        with self.assertRaisesRegex(NotImplementedError, "(?i)sparse"):
            dist.broadcast(tensor, src=0)

    def test_bad_arguments_leave_the_group_usable(self):
        tensor = self.own((4,))
        for error, text, call in [
            (ValueError, "band", lambda: dist.all_reduce(tensor, ReduceOp.BAND)),
            (ValueError, "one for each rank", lambda: dist.all_gather([tensor], tensor)),
            (
                ValueError,
                "times the 4 elements",
                lambda: dist.all_gather_into_tensor(self.blank((5,)), tensor),
            ),
            (ValueError, "root", lambda: dist.broadcast(tensor, group_src=self.size)),
            (
                TypeError,
                "one type",
                lambda: dist.all_gather_into_tensor(
                    self.blank((4 * self.size,), torch.int32), tensor
                ),
            ),
            (
                NotImplementedError,
                "not reduce",
                lambda: dist.all_reduce(self.own((4,), torch.float8_e4m3fnuz)),
            ),
            (RuntimeError, "single memory location", lambda: dist.all_reduce(tensor[:1].expand(3))),
        ]:
            with self.assertRaisesRegex(error, text):
                call()
        dist.broadcast(tensor, src=0)
        self.same(tensor, values(0, (4,)))


class Batches(RankTest):
    def test_coalesced_forms(self):
        shapes = [(3,), (70_000,), (2, 2)]
        sums = [self.own(shape, label=1) for shape in shapes]
        gathered = [self.blank((self.size * shape[0], *shape[1:])) for shape in shapes]
        parts = [self.blank(shape) for shape in shapes]
        with dist._coalescing_manager():
            for tensor in sums:
                dist.all_reduce(tensor)
        with dist._coalescing_manager(device=torch.device(DEVICE), async_ops=True) as manager:
            for whole, shape in zip(gathered, shapes):
                dist.all_gather_into_tensor(whole, self.own(shape))
        manager.wait()
        with dist._coalescing_manager():
            for part, whole in zip(parts, gathered):
                dist.reduce_scatter_tensor(part, whole)
        self.same(
            sums, [sum(values(rank, shape, label=1) for rank in self.ranks) for shape in shapes]
        )
        self.same(parts, [self.size * values(self.rank, shape) for shape in shapes])

        lists = [[self.blank(shape) for shape in shapes] for _ in self.ranks]
        dist.all_gather_coalesced(lists, [self.own(shape) for shape in shapes])
        self.same(lists, [[values(rank, shape) for shape in shapes] for rank in self.ranks])

    def test_a_batch_matches_by_tag(self):
        shapes = [(5, 2), (400, 300)]
        received = [strided(self.blank(shape)) for shape in shapes]
        batch = [dist.P2POp(dist.irecv, received[tag], self.left, tag=tag) for tag in (1, 0)]
        batch += [
            dist.P2POp(dist.isend, strided(self.own(shapes[tag])), self.right, tag=tag)
            for tag in (0, 1)
        ]
        for work in dist.batch_isend_irecv(batch):
            work.wait()
        self.same(received, [values(self.left, shape) for shape in shapes])

    def test_a_refused_batch_leaves_the_group_working(self):
        with self.assertRaisesRegex(ValueError, "tag"):
            dist.batch_isend_irecv([dist.P2POp(dist.isend, self.own((3,)), self.right, tag=-5)])
        tensor = self.own((3,))
        dist.all_reduce(tensor)
        self.same(tensor, sum(values(rank, (3,)) for rank in self.ranks))

    @on_cpu
    def test_a_batch_takes_no_other_threads_call(self):
        received = self.blank((3,))

        def exchange():
            works = [dist.isend(self.own((3,)), self.right), dist.irecv(received, self.left)]
            for work in works:
                work.wait()

        with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True):
            other = threading.Thread(target=exchange)
            other.start()
            other.join()
            self.same(received, values(self.left, (3,)))

    def test_single_messages_need_only_their_two_ranks(self):
        tensor = self.own((300, 300))
        if self.rank == 0:
            dist.send(tensor, self.size - 1, tag=7)
        elif self.rank == self.size - 1:
            dist.recv(tensor, 0, tag=7)
            self.same(tensor, values(0, (300, 300)))

    @on_cpu
    def test_receives_from_anyone_and_out_of_order(self):
        works = [dist.isend(self.own((9,), label=tag), self.right, tag=tag) for tag in range(3)]
        for tag in (2, 0, 1):
            tensor = self.blank((9,))
            self.assertEqual(dist.recv(tensor, tag=tag), self.left)
            self.same(tensor, values(self.left, (9,), label=tag))
        for work in works:
            work.wait()

    @on_cpu
    def test_objects(self):
        gathered, shared = [None] * self.size, [{"from": self.rank}]
        dist.all_gather_object(gathered, "x" * self.rank)
        dist.broadcast_object_list(shared, src=1)
        self.assertEqual((gathered, shared), (["x" * rank for rank in self.ranks], [{"from": 1}]))


class Works(RankTest):
    def test_a_future_holds_the_result(self):
        tensors = [strided(self.own((50, 40), label=label)) for label in range(20)]
        futures = [dist.all_reduce(tensor, async_op=True).get_future() for tensor in tensors]
        for label, future in enumerate(futures):
            self.same(
                future.wait(), [sum(values(rank, (50, 40), label=label) for rank in self.ranks)]
            )

    def test_a_callback_may_wait_for_another_call(self):
        def again(future):
            return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

        twice = dist.all_reduce(self.own((9,)), async_op=True).get_future().then(again).wait()
        self.same(twice, self.size * sum(values(rank, (9,)) for rank in self.ranks))

    def test_a_call_outlives_its_work_and_its_input(self):
        gathered = [self.blank((500, 300)) for _ in self.ranks]
        dist.all_gather(gathered, self.own((500, 300)), async_op=True)
        self.own((500, 300), label=1)  # would take the input's memory, were that free
        dist.all_reduce(self.own((1,)))
        self.same(gathered, [values(rank, (500, 300)) for rank in self.ranks])

    @on_cpu
    def test_a_barrier_ends_earlier_calls(self):
        expected = values(1, (300, 300))
        for keeps_work, blocks, _ in itertools.product((True, False), (True, False), range(10)):
            tensor = strided(self.own((300, 300)))
            work = dist.broadcast(tensor, src=1, async_op=True)
            work = work if keeps_work else None
            dist.barrier() if blocks else dist.barrier(async_op=True).wait()
            self.same(tensor.clone(), expected)

    @on_cpu
    def test_polling_a_barrier_lets_callbacks_run(self):
        for _ in range(5):
            first = dist.all_reduce(self.own((300, 300)), async_op=True).get_future()
            first = first.then(lambda _: time.sleep(0.01))
            second = dist.all_reduce(self.own((3,)), async_op=True).get_future()
            barrier = dist.barrier(async_op=True)
            while not barrier.is_completed():
                pass
            self.same(second.wait()[0], sum(values(rank, (3,)) for rank in self.ranks))
            first.wait()

    @on_cpu
    def test_polling_and_dropped_receives(self):
        dist.irecv(self.blank((4,)), self.left, tag=3)
        tensor = self.blank((4,))
        work = dist.irecv(tensor, self.left, tag=3)
        self.assertFalse(work.is_completed())
        dist.barrier()
        dist.send(self.own((4,)), self.right, tag=3)
        while not work.is_completed():
            pass
        self.same(tensor, values(self.left, (4,)))

    @on_cpu
    def test_other_threads_run_during_a_wait(self):
        # Rank 0's send comes only if its main thread has let go of the GIL.
        tensor = self.blank((1,))
        if self.rank == 0:
            sender = threading.Timer(0.05, dist.send, (self.own((1,)), 1))
            sender.start()
            dist.barrier()
            sender.join()
            return
        if self.rank == 1:
            dist.recv(tensor, 0)
            self.same(tensor, values(0, (1,)))
        dist.barrier()

    @on_cpu
    def test_the_profiler_sees_calls(self):
        with torch.profiler.profile() as profile:
            dist.all_reduce(self.own((4,)))
            dist.broadcast(self.own((4,)), src=0, async_op=True).wait()
        self.assertLessEqual(
            {"ferry:all_reduce", "ferry:broadcast"}, {event.name for event in profile.events()}
        )


@unittest.skipIf(DEVICE == "cpu", "is for a GPU")
class Streams(RankTest):
    @unittest.skipUnless(DEVICE == "standin", "must hold up a stream")
    def test_calls_follow_the_current_stream_without_stopping_the_host(self):
        import standin_device

        def queue_calls(source):
            tensor, received = strided(self.blank((30, 20))), self.blank((30, 20))
            tensor.copy_(source)
            dist.all_reduce(tensor)
            future = dist.all_reduce(tensor, async_op=True).get_future()
            batch = [
                dist.P2POp(dist.isend, future.wait()[0], self.right),
                dist.P2POp(dist.irecv, received, self.left),
            ]
            (work,) = dist.batch_isend_irecv(batch)
            work.wait()
            return received, work

        source = self.own((30, 20))
        queue_calls(source)[0].cpu()  # the first ones connect
        with standin_device.holding():
            received, work = queue_calls(source)
            self.assertFalse(work.is_completed())
        self.same(received, self.size * sum(values(rank, (30, 20)) for rank in self.ranks))
        self.assertTrue(work.is_completed())

    def test_a_mismatch_gives_nan_and_then_an_error(self):
        group = dist.new_group()
        dist.all_reduce(self.own((1,)), group=group)
        tensor = self.own((8 + self.rank,))
        with self.assertRaisesRegex(dist.DistBackendError, "all_reduce.*rank . passed"):
            dist.all_reduce(tensor, group=group)
            self.assertTrue(tensor.cpu().isnan().all())
            dist.all_reduce(tensor, group=group)
        dist.barrier()
        dist.destroy_process_group(group)

    def test_a_receive_needs_its_source(self):
        with self.assertRaisesRegex(NotImplementedError, "needs src"):
            dist.recv(self.blank((1,)))


class Groups(RankTest):
    def test_members_make_a_group_alone(self):
        members = [0, self.size - 1]
        if self.rank not in members:
            return
        group = dist.new_group(members, use_local_synchronization=True)
        tensor = self.own((5,))
        dist.all_reduce(tensor, group=group)
        self.same(tensor, sum(values(rank, (5,)) for rank in members))
        dist.destroy_process_group(group)

    @on_cpu
    def test_a_device_mesh(self):
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.tensor import Replicate, Shard, distribute_tensor

        columns = 2 if self.size % 2 == 0 else 1
        mesh = init_device_mesh("cpu", (self.size // columns, columns))
        spread = distribute_tensor(self.own((7, 6)), mesh, [Shard(0), Shard(1)])
        moved = spread.redistribute(mesh, [Replicate(), Shard(0)])
        self.same((moved @ moved.t()).full_tensor(), values(0, (7, 6)) @ values(0, (7, 6)).t())

    @on_cpu
    def test_data_loader_workers_fork(self):
        total = torch.zeros(1)
        for batch in torch.utils.data.DataLoader(
            range(8), batch_size=2, num_workers=2, multiprocessing_context="fork"
        ):
            part = batch.sum().float().reshape(1)
            dist.all_reduce(part, async_op=True).get_future().wait()
            total += part
        self.assertEqual(total.item(), 28 * self.size)


if __name__ == "__main__":
    main()
