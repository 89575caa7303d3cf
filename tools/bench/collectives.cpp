// Every collective, by Ferry, by MPI and by NCCL.
#include <mpi.h>

#include <stdexcept>

#include "queue.hpp"
#include "request.hpp"

namespace bench {
namespace {

// The v-forms' blocks, packed. Neighbours get half as much again and half, so that the mean is the
// nominal size.
struct Layout {
  Layout(size_t count, int ranks, Blocks blocks, int shift) {
    size_t offset = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      counts.push_back(block(count, ranks, blocks, (rank + shift) % ranks));
      offsets.push_back(offset);
      offset += counts.back();
    }
    mpi_counts.assign(counts.begin(), counts.end());
    mpi_offsets.assign(offsets.begin(), offsets.end());
  }

  static size_t block(size_t count, int ranks, Blocks blocks, int index) {
    if (blocks == Blocks::even || (index ^ 1) >= ranks) return count;
    return index % 2 == 0 ? count + count / 2 : count - count / 2;
  }

  std::vector<size_t> counts, offsets;
  std::vector<int> mpi_counts, mpi_offsets;
};

class CollectiveCalls final : public Workload {
 public:
  CollectiveCalls(const Case& c, Collective collective, Blocks blocks, Waiting waiting)
      : case_(c),
        op_(c.op != nullptr ? *c.op : *c.options.operators.front()),
        collective_(collective),
        blocks_(blocks),
        is_non_blocking_(waiting == Waiting::for_a_request),
        rank_(c.job.rank()),
        ranks_(c.job.ranks()),
        layout_(layout_of(rank_)),
        own_count_(layout_.counts[static_cast<size_t>(rank_)]),
        as_root_(extent(rank_)),
        as_other_(extent((rank_ + 1) % ranks_)) {}

  Shape shape(int root) const override;
  Accounting accounting() const override;

  void run(Library library, const Operands& operands, int calls, int first_root) override {
    Request request;
    const Loop loop{*this,      operands, calls,
                    first_root, library,  is_non_blocking_ ? &request : nullptr};
    if (library == Library::ferry) {
      blocks_ == Blocks::even ? run_ferry(loop) : run_ferry_v(loop);
    } else if (library == Library::nccl) {
      run_nccl(loop);
    } else {
      blocks_ == Blocks::even ? run_mpi(loop) : run_mpi_v(loop);
    }
  }
  void overlap_with(Computation* computation) override { computation_ = computation; }

 private:
  struct Extent {
    size_t input_bytes, output_bytes;
  };

  // The timed loop, compiled once for each call that it makes.
  struct Loop {
    template <typename Call>
    void operator()(Call call) const {
      const Options& options = self.case_.options;
      int root = options.root.value_or(first_root);
      const int root_step = options.root ? 0 : 1;
      for (int i = 0; i < calls; ++i) {
        const Extent& extent = root == self.rank_ ? self.as_root_ : self.as_other_;
        operands.produce(extent.input_bytes, i);
        // MPI's failures are fatal and do not return.
        require(static_cast<ferry_status>(call(root)));
        if (request != nullptr) request->finish(library, self.computation_, options.test_calls);
        operands.consume(extent.output_bytes);
        root = root + root_step == self.ranks_ ? 0 : root + root_step;
      }
    }

    ferry_request* ferry() const { return request != nullptr ? &request->ferry : nullptr; }

    // With the blocking or the non-blocking one of two MPI functions.
    template <typename... Arguments>
    int mpi(auto blocking, auto non_blocking, Arguments... arguments) const {
      return request != nullptr ? non_blocking(arguments..., &request->mpi)
                                : blocking(arguments...);
    }

    const CollectiveCalls& self;
    const Operands& operands;
    int calls, first_root;
    Library library;
    Request* request;  // null for blocking calls
  };

  // Shifting all_to_all's blocks by rank makes them symmetric: a sends b as much as b sends a.
  Layout layout_of(int rank) const {
    return {case_.count, ranks_, blocks_, collective_ == Collective::all_to_all ? rank : 0};
  }

  Extent extent(int root) const {
    const Shape moved = shape(root);
    return {case_.bytes_of(moved.input_count), case_.bytes_of(moved.output_count())};
  }

  std::vector<PatternRange> block_from_each_rank() const;
  void run_ferry(const Loop& loop) const;
  void run_ferry_v(const Loop& loop) const;
  void run_mpi(const Loop& loop) const;
  void run_mpi_v(const Loop& loop) const;
  void run_nccl(const Loop& loop) const;

  Case case_;
  const Operator& op_;
  Collective collective_;
  Blocks blocks_;
  bool is_non_blocking_;
  Computation* computation_ = nullptr;
  int rank_, ranks_;
  Layout layout_;
  size_t own_count_;
  Extent as_root_, as_other_;
};

std::vector<PatternRange> CollectiveCalls::block_from_each_rank() const {
  std::vector<PatternRange> pieces;
  for (int from = 0; from < ranks_; ++from) {
    size_t offset = 0;
    for (int to = 0; collective_ == Collective::all_to_all && to < rank_; ++to) {
      offset += Layout::block(case_.count, ranks_, blocks_, (from + to) % ranks_);
    }
    pieces.push_back({layout_.counts[static_cast<size_t>(from)], offset, from});
  }
  return pieces;
}

Shape CollectiveCalls::shape(int root) const {
  const size_t count = case_.count;
  const size_t total = count * static_cast<size_t>(ranks_);
  const size_t own_offset = layout_.offsets[static_cast<size_t>(rank_)];
  const bool is_root = rank_ == root;
  switch (collective_) {
    case Collective::barrier: return {};
    case Collective::broadcast: return is_root ? Shape{count, {}} : Shape{0, {{count, 0, root}}};
    case Collective::scatter: return {is_root ? total : 0, {{own_count_, own_offset, root}}};
    case Collective::gather:
      return is_root ? Shape{own_count_, block_from_each_rank()} : Shape{own_count_, {}};
    case Collective::all_gather: return {own_count_, block_from_each_rank()};
    case Collective::all_to_all: return {total, block_from_each_rank()};
    case Collective::reduce:
      return is_root ? Shape{count, {{count, 0, 0, ranks_}}} : Shape{count, {}};
    case Collective::all_reduce: return {count, {{count, 0, 0, ranks_}}};
    case Collective::reduce_scatter: return {total, {{own_count_, own_offset, 0, ranks_}}};
    case Collective::scan: return {count, {{count, 0, 0, rank_ + 1}}};
    case Collective::exscan: return {count, {{count, 0, 0, rank_}}};
  }
  return {};
}

// The bus factors are those of NCCL's tests, so that the figures compare.
Accounting CollectiveCalls::accounting() const {
  const double ranks = ranks_;
  const double remote = (ranks - 1) / ranks;
  switch (collective_) {
    case Collective::barrier: return {};
    case Collective::broadcast:
    case Collective::reduce: return {.volume = 1, .rooted = true};
    case Collective::scatter:
    case Collective::gather: return {.volume = ranks, .bus = remote, .rooted = true};
    case Collective::all_gather:
    case Collective::all_to_all:
    case Collective::reduce_scatter: return {.volume = ranks, .bus = remote};
    case Collective::all_reduce: return {.volume = 1, .bus = 2 * remote};
    case Collective::scan:
    case Collective::exscan: return {.volume = 1};
  }
  return {};
}

void CollectiveCalls::run_ferry(const Loop& loop) const {
  ferry_comm comm = case_.job.comm();
  void* in = loop.operands.in();
  void* out = loop.operands.out();
  const size_t n = case_.count;
  const ferry_dtype type = case_.type.ferry;
  const ferry_op op = op_.ferry;
  switch (collective_) {
    case Collective::barrier: return loop([&](int) { return ferry_barrier(comm, loop.ferry()); });
    case Collective::broadcast:
      return loop([&](int root) {
        return ferry_broadcast(comm, root == rank_ ? in : out, n, type, root, loop.ferry());
      });
    case Collective::scatter:
      return loop(
          [&](int root) { return ferry_scatter(comm, in, out, n, type, root, loop.ferry()); });
    case Collective::gather:
      return loop(
          [&](int root) { return ferry_gather(comm, in, out, n, type, root, loop.ferry()); });
    case Collective::all_gather:
      return loop([&](int) { return ferry_all_gather(comm, in, out, n, type, loop.ferry()); });
    case Collective::all_to_all:
      return loop([&](int) { return ferry_all_to_all(comm, in, out, n, type, loop.ferry()); });
    case Collective::reduce:
      return loop(
          [&](int root) { return ferry_reduce(comm, in, out, n, type, op, root, loop.ferry()); });
    case Collective::all_reduce:
      return loop([&](int) { return ferry_all_reduce(comm, in, out, n, type, op, loop.ferry()); });
    case Collective::reduce_scatter:
      return loop(
          [&](int) { return ferry_reduce_scatter(comm, in, out, n, type, op, loop.ferry()); });
    case Collective::scan:
      return loop([&](int) { return ferry_scan(comm, in, out, n, type, op, loop.ferry()); });
    case Collective::exscan:
      return loop([&](int) { return ferry_exscan(comm, in, out, n, type, op, loop.ferry()); });
  }
}

void CollectiveCalls::run_mpi(const Loop& loop) const {
  MPI_Comm comm = MPI_COMM_WORLD;
  void* in = loop.operands.in();
  void* out = loop.operands.out();
  const int n = static_cast<int>(case_.count);
  MPI_Datatype type = case_.type.mpi;
  MPI_Op op = op_.mpi;
  switch (collective_) {
    case Collective::barrier:
      return loop([&](int) { return loop.mpi(MPI_Barrier, MPI_Ibarrier, comm); });
    case Collective::broadcast:
      return loop([&](int root) {
        return loop.mpi(MPI_Bcast, MPI_Ibcast, root == rank_ ? in : out, n, type, root, comm);
      });
    case Collective::scatter:
      return loop([&](int root) {
        return loop.mpi(MPI_Scatter, MPI_Iscatter, in, n, type, out, n, type, root, comm);
      });
    case Collective::gather:
      return loop([&](int root) {
        return loop.mpi(MPI_Gather, MPI_Igather, in, n, type, out, n, type, root, comm);
      });
    case Collective::all_gather:
      return loop([&](int) {
        return loop.mpi(MPI_Allgather, MPI_Iallgather, in, n, type, out, n, type, comm);
      });
    case Collective::all_to_all:
      return loop([&](int) {
        return loop.mpi(MPI_Alltoall, MPI_Ialltoall, in, n, type, out, n, type, comm);
      });
    case Collective::reduce:
      return loop([&](int root) {
        return loop.mpi(MPI_Reduce, MPI_Ireduce, in, out, n, type, op, root, comm);
      });
    case Collective::all_reduce:
      return loop(
          [&](int) { return loop.mpi(MPI_Allreduce, MPI_Iallreduce, in, out, n, type, op, comm); });
    case Collective::reduce_scatter:
      return loop([&](int) {
        return loop.mpi(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, n, type, op,
                        comm);
      });
    case Collective::scan:
      return loop([&](int) { return loop.mpi(MPI_Scan, MPI_Iscan, in, out, n, type, op, comm); });
    case Collective::exscan:
      return loop(
          [&](int) { return loop.mpi(MPI_Exscan, MPI_Iexscan, in, out, n, type, op, comm); });
  }
}

void CollectiveCalls::run_nccl(const Loop& loop) const {
  const Nccl& nccl = *case_.job.queue()->nccl();
  std::byte* in = loop.operands.in();
  std::byte* out = loop.operands.out();
  const size_t n = case_.count;
  const size_t bytes = case_.bytes();
  const Nccl::Reduction how = Nccl::reduction(case_.type, op_).value_or(Nccl::Reduction{});
  loop([&](int root) {
    switch (collective_) {
      case Collective::broadcast: nccl.broadcast(root == rank_ ? in : out, bytes, root); break;
      case Collective::all_gather: nccl.all_gather(in, out, bytes); break;
      case Collective::all_to_all: nccl.all_to_all(in, out, bytes); break;
      case Collective::reduce: nccl.reduce(in, out, n, how, root); break;
      case Collective::all_reduce: nccl.all_reduce(in, out, n, how); break;
      case Collective::reduce_scatter: nccl.reduce_scatter(in, out, n, how); break;
      default: throw std::logic_error("NCCL has no such collective");
    }
    return FERRY_OK;
  });
}

void CollectiveCalls::run_ferry_v(const Loop& loop) const {
  ferry_comm comm = case_.job.comm();
  void* in = loop.operands.in();
  void* out = loop.operands.out();
  const size_t n = own_count_;
  const size_t* counts = layout_.counts.data();
  const size_t* offsets = layout_.offsets.data();
  const ferry_dtype type = case_.type.ferry;
  const ferry_op op = op_.ferry;
  switch (collective_) {
    case Collective::scatter:
      return loop([&](int root) {
        return ferry_scatterv(comm, in, counts, offsets, out, n, type, root, loop.ferry());
      });
    case Collective::gather:
      return loop([&](int root) {
        return ferry_gatherv(comm, in, n, out, counts, offsets, type, root, loop.ferry());
      });
    case Collective::all_gather:
      return loop([&](int) {
        return ferry_all_gatherv(comm, in, n, out, counts, offsets, type, loop.ferry());
      });
    case Collective::all_to_all:
      return loop([&](int) {
        return ferry_all_to_allv(comm, in, counts, offsets, out, counts, offsets, type,
                                 loop.ferry());
      });
    case Collective::reduce_scatter:
      return loop([&](int) {
        return ferry_reduce_scatterv(comm, in, counts, offsets, out, n, type, op, loop.ferry());
      });
    default: throw std::logic_error("this collective has no v-form");
  }
}

void CollectiveCalls::run_mpi_v(const Loop& loop) const {
  MPI_Comm comm = MPI_COMM_WORLD;
  void* in = loop.operands.in();
  void* out = loop.operands.out();
  const int n = static_cast<int>(own_count_);
  const int* counts = layout_.mpi_counts.data();
  const int* offsets = layout_.mpi_offsets.data();
  MPI_Datatype type = case_.type.mpi;
  MPI_Op op = op_.mpi;
  switch (collective_) {
    case Collective::scatter:
      return loop([&](int root) {
        return loop.mpi(MPI_Scatterv, MPI_Iscatterv, in, counts, offsets, type, out, n, type, root,
                        comm);
      });
    case Collective::gather:
      return loop([&](int root) {
        return loop.mpi(MPI_Gatherv, MPI_Igatherv, in, n, type, out, counts, offsets, type, root,
                        comm);
      });
    case Collective::all_gather:
      return loop([&](int) {
        return loop.mpi(MPI_Allgatherv, MPI_Iallgatherv, in, n, type, out, counts, offsets, type,
                        comm);
      });
    case Collective::all_to_all:
      return loop([&](int) {
        return loop.mpi(MPI_Alltoallv, MPI_Ialltoallv, in, counts, offsets, type, out, counts,
                        offsets, type, comm);
      });
    case Collective::reduce_scatter:
      return loop([&](int) {
        return loop.mpi(MPI_Reduce_scatter, MPI_Ireduce_scatter, in, out, counts, type, op, comm);
      });
    default: throw std::logic_error("this collective has no v-form");
  }
}

}  // namespace

std::unique_ptr<Workload> make_collective(const Case& c, Collective collective, Blocks blocks,
                                          Waiting waiting) {
  return std::make_unique<CollectiveCalls>(c, collective, blocks, waiting);
}

}  // namespace bench
