#include "calls.hpp"

#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "collective/preludes.hpp"

namespace ferry::simgrid_judge {
namespace {

// As the executor does: posts a round's messages, does its local steps, and adds what arrives.
// Publishing costs as much as sending to each reader.
template <typename Build>
void run_passes(const Call& call, Buffers buffers, Build build) {
  Plan plan;
  std::vector<MPI_Request> requests;
  // SMPI can deadlock on a short and a long message of one tag, so each has its number as its tag.
  std::vector<int> sent(static_cast<size_t>(call.size));
  std::vector<int> received(sent.size());
  size_t local_bytes = 0;
  size_t added_bytes = 0;
  bool more = true;
  for (size_t pass = 0; more; ++pass) {
    more = build(pass, plan);
    for (const Step& step : plan.steps()) {
      const size_t bytes = plan.bytes(step.message().form, step.count);
      const int length = static_cast<int>(bytes);
      const auto peer = static_cast<size_t>(step.peer);
      if (is_send(step.verb)) {
        MPI_Isend(buffers.in, length, MPI_BYTE, step.peer, sent[peer]++, MPI_COMM_WORLD,
                  &requests.emplace_back());
      } else if (is_transfer(step.verb)) {
        MPI_Irecv(buffers.out, length, MPI_BYTE, step.peer, received[peer]++, MPI_COMM_WORLD,
                  &requests.emplace_back());
        if (step.verb == Verb::receive_reduce) added_bytes += bytes;
      } else if (step.verb != Verb::end_round) {
        local_bytes += bytes;
      } else {
        work_on(std::exchange(local_bytes, 0));
        MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
        requests.clear();
        work_on(std::exchange(added_bytes, 0));
      }
    }
  }
}

}  // namespace

// An all_to_allv has the call's count in every block.
void call_ferry(Call call, const Tuning& tuning, Buffers buffers) {
  const size_t count = call.count;
  std::vector<Block> blocks;
  std::vector<uint64_t> collected_counts;
  if (call.operation == Operation::all_to_allv) {
    for (size_t rank = 0; rank < static_cast<size_t>(call.size); ++rank)
      blocks.push_back({rank * count, count});
    call.in_blocks = call.out_blocks = blocks;
    call.count = 0;
  }
  const bool counts_first = needs_counts(call, tuning);
  run_passes(call, buffers, [&](size_t pass, Plan& plan) {
    if (!counts_first || pass > 0)
      return build_plan(call, tuning, pass - (counts_first ? 1 : 0), plan);
    collected_counts.assign(build_count_exchange(call, plan), count);
    call.collected_counts = collected_counts;
    return true;
  });
}

void call_mpi(const Call& call, MPI_Op sum, Buffers buffers) {
  const auto [in, out] = buffers;
  const int count = static_cast<int>(call.count);
  MPI_Datatype type = MPI_FLOAT;
  MPI_Comm world = MPI_COMM_WORLD;
  switch (call.operation) {
    using enum Operation;
    case barrier: MPI_Barrier(world); break;
    case broadcast: MPI_Bcast(out, count, type, call.root, world); break;
    case reduce: MPI_Reduce(in, out, count, type, sum, call.root, world); break;
    case all_reduce: MPI_Allreduce(in, out, count, type, sum, world); break;
    case scatter: MPI_Scatter(in, count, type, out, count, type, call.root, world); break;
    case gather: MPI_Gather(in, count, type, out, count, type, call.root, world); break;
    case all_gather: MPI_Allgather(in, count, type, out, count, type, world); break;
    case all_to_all: MPI_Alltoall(in, count, type, out, count, type, world); break;
    case all_to_allv: {
      const std::vector<int> counts(static_cast<size_t>(call.size), count);
      std::vector<int> offsets(counts.size());
      std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
      MPI_Alltoallv(in, counts.data(), offsets.data(), type, out, counts.data(), offsets.data(),
                    type, world);
      break;
    }
    case reduce_scatter: MPI_Reduce_scatter_block(in, out, count, type, sum, world); break;
    default: fail(FERRY_ERR_INVALID, operation_name(call.operation), " is not compared");
  }
}

}  // namespace ferry::simgrid_judge
