// Times one collective on a simulated cluster. scripts/simulate has smpirun start it.
//
//   LIBRARY OPERATION BYTES RANKS...
//     prints the microseconds from a common start until the last rank is done. LIBRARY is ferry or
//     an MPI, and RANKS has a number for each node.
//   Without arguments, it describes the model.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <simgrid/s4u.hpp>
#include <string>

#include "base/parse.hpp"
#include "calls.hpp"
#include "collective/hierarchy.hpp"
#include "collective/names.hpp"

namespace ferry::simgrid_judge {
namespace {

using simgrid::s4u::this_actor::sleep_until;

// The ranks are coroutines of one process, and share these.
Buffers shared_buffers;
double slowest = 0;

// Makes the MPIs pay for their sums what Ferry pays.
void add_up(void*, void*, int* count, MPI_Datatype*) {  // NOLINT(readability-non-const-parameter)
  work_on(static_cast<size_t>(*count) * sizeof(float));
}

size_t read_count(std::string_view text) {
  const std::optional<size_t> bytes = parse_size(normalise(text));
  if (!bytes || *bytes > 64 * MiB || *bytes % sizeof(float) != 0) {
    throw std::invalid_argument("a size must be a multiple of 4 bytes, up to 64M");
  }
  return *bytes / sizeof(float);
}

Hierarchy read_nodes(std::span<char*> shape) {
  std::vector<Locality> ids;
  for (size_t node = 0; node < shape.size(); ++node) {
    ids.insert(ids.end(), std::stoul(shape[node]), Locality{static_cast<int>(node)});
  }
  return Hierarchy(ids);
}

void time_call(std::span<char*> arguments) {
  constexpr double start = 100;  // in simulated seconds, long after the first call
  const bool is_ferry = std::string_view(arguments[0]) == "ferry";
  const Hierarchy nodes = read_nodes(arguments.subspan(3));
  Call call;
  call.operation = read_collective(arguments[1]);
  call.dtype = FERRY_FLOAT32;
  call.count = read_count(arguments[2]);
  call.hierarchy = &nodes;
  MPI_Comm_size(MPI_COMM_WORLD, &call.size);
  MPI_Comm_rank(MPI_COMM_WORLD, &call.rank);
  Tuning tuning;
  if (const char* forced = std::getenv("FERRY_ALGORITHM")) tuning.force(forced);
  MPI_Op sum = MPI_OP_NULL;
  MPI_Op_create(add_up, 1, &sum);
  if (call.rank == 0) {
    const size_t bytes = static_cast<size_t>(call.size) * (call.count + 1) * sizeof(float);
    shared_buffers = {SMPI_SHARED_MALLOC(bytes), SMPI_SHARED_MALLOC(bytes)};
  }

  // At their first call the MPIs find out who shares a node, which no all_to_all of theirs asks.
  sleep_until(1);
  const bool exchanges =
      call.operation == Operation::all_to_all || call.operation == Operation::all_to_allv;
  if (!is_ferry && !exchanges) call_mpi(call, sum, shared_buffers);
  sleep_until(start);
  if (is_ferry) {
    call_ferry(call, tuning, shared_buffers);
  } else {
    call_mpi(call, sum, shared_buffers);
  }
  slowest = std::max(slowest, simgrid::s4u::Engine::get_clock() - start);
  sleep_until(2 * start);
  if (call.rank == 0) std::cout << slowest * 1e6 << '\n';
  MPI_Op_free(&sum);
}

}  // namespace
}  // namespace ferry::simgrid_judge

[[gnu::visibility("default")]] int main(int argc, char** argv) try {
  using namespace ferry::simgrid_judge;
  MPI_Init(&argc, &argv);
  simgrid::s4u::Engine::on_deadlock_cb([] { std::abort(); });
  if (argc < 5) {
    std::cout << model();
  } else {
    time_call(std::span(argv, static_cast<size_t>(argc)).subspan(1));
  }
  MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  std::_Exit(2);
}
