// Solves Poisson's equation by Jacobi's method, on a grid whose rows are divided among the ranks.
// An iteration is a halo exchange, a kernel and an all_reduce. It is captured once as a CUDA graph,
// and the host only launches that graph and now and then looks at the error.
//
//   nvcc graph_solver.cu $(pkg-config --cflags --libs-only-L ferry) -lferry -o graph-solver
//   mpiexec -n 2 ./graph-solver
#include <cuda_runtime.h>
#include <ferry/placement.h>
#include <ferry/stream.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace {

// Of the unknowns. Around them is a frame that stays at zero.
constexpr int edge = 24;
constexpr int width = edge + 2;
constexpr double spacing = 1.0 / (edge + 1);
constexpr double tolerance = 1e-3;
constexpr int iterations_between_looks = 100;
constexpr int most_iterations = 5000;

[[noreturn]] void stop(const char *reason) {
  std::fprintf(stderr, "graph-solver: %s\n", reason);
  std::exit(EXIT_FAILURE);
}

void check(ferry_status status) {
  if (status != FERRY_OK) stop(ferry_last_error());
}

void check(cudaError_t error) {
  if (error != cudaSuccess) stop(cudaGetErrorString(error));
}

// A block for each row, and a thread for each column. The source is chosen so that the solution is
// x (1 - x) y (1 - y), from which `error` sums the squared distance.
__global__ void relax(const double *grid, double *next, int first_row, double *error) {
  const int row = static_cast<int>(blockIdx.x) + 1;
  const int column = static_cast<int>(threadIdx.x) + 1;
  const double x = column * spacing, y = (first_row + row) * spacing;
  const double across = x * (1 - x), down = y * (1 - y);
  const int at = row * width + column;
  next[at] = (grid[at - 1] + grid[at + 1] + grid[at - width] + grid[at + width] +
              2 * spacing * spacing * (across + down)) /
             4;
  atomicAdd(error, (next[at] - across * down) * (next[at] - across * down));
}

// This rank's rows, between two rows of halo.
struct Slab {
  int first_row, rows;
  double *grid, *next, *error;

  size_t bytes() const { return sizeof(double) * width * static_cast<size_t>(rows + 2); }
  double *row(int index) const { return grid + static_cast<ptrdiff_t>(index) * width; }
};

// None of this waits, so it can be captured.
void queue_iteration(ferry_comm comm, cudaStream_t stream, const Slab &slab) {
  const int rank = ferry_rank(comm);
  const int above = rank > 0 ? rank - 1 : FERRY_NO_PEER;
  const int below = rank + 1 < ferry_size(comm) ? rank + 1 : FERRY_NO_PEER;
  const auto message = [&](ferry_p2p_kind kind, int row, int peer) {
    return ferry_p2p{kind, slab.row(row), width, FERRY_FLOAT64, peer, 0, nullptr, nullptr, {}};
  };
  const ferry_p2p halo[] = {message(FERRY_SEND, 1, above), message(FERRY_RECV, 0, above),
                            message(FERRY_SEND, slab.rows, below),
                            message(FERRY_RECV, slab.rows + 1, below)};
  check(ferry_batch_isend_irecv(comm, halo, 4, nullptr));

  cudaLaunchConfig_t launch{};
  launch.gridDim = dim3(static_cast<unsigned>(slab.rows));
  launch.blockDim = dim3(edge);
  launch.stream = stream;
  check(cudaMemsetAsync(slab.error, 0, sizeof(double), stream));
  check(cudaLaunchKernelEx(&launch, relax, slab.grid, slab.next, slab.first_row, slab.error));
  check(cudaMemcpyAsync(slab.grid, slab.next, slab.bytes(), cudaMemcpyDefault, stream));

  check(ferry_all_reduce(comm, slab.error, slab.error, 1, FERRY_FLOAT64, FERRY_SUM, nullptr));
}

// Gives the number of iterations.
int solve(ferry_comm comm, cudaStream_t stream, const Slab &slab) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t iteration = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  queue_iteration(comm, stream, slab);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&iteration, graph, 0));
  check(cudaGraphDestroy(graph));

  int done = 0;
  for (double error = HUGE_VAL; !(std::sqrt(error) * spacing < tolerance);
       done += iterations_between_looks) {
    if (done >= most_iterations) stop("the error does not shrink");
    for (int i = 0; i < iterations_between_looks; ++i) check(cudaGraphLaunch(iteration, stream));
    check(cudaMemcpyAsync(&error, slab.error, sizeof error, cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    // Had a rank died, the stream would still have drained, with a NaN for the error.
    check(ferry_comm_status(comm));
  }
  check(cudaGraphExecDestroy(iteration));
  return done;
}

}  // namespace

int main() {
  check(cudaFree(nullptr));  // starts CUDA
  ferry_comm world = nullptr;
  check(ferry_init(&world));
  check(ferry_use_gpu(nullptr));  // the one nearest to this rank's cores
  const int rank = ferry_rank(world), ranks = ferry_size(world);
  if (ranks > edge) stop("there are more ranks than rows");

  cudaStream_t stream = nullptr;
  ferry_comm comm = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(ferry_comm_create_on_stream(world, stream, &comm));

  Slab slab{edge * rank / ranks, edge * (rank + 1) / ranks - edge * rank / ranks, nullptr, nullptr,
            nullptr};
  for (double **array : {&slab.grid, &slab.next, &slab.error}) {
    check(cudaMalloc(array, slab.bytes()));
    check(cudaMemsetAsync(*array, 0, slab.bytes(), stream));
  }
  const int iterations = solve(comm, stream, slab);
  if (rank == 0)
    std::printf("%d ranks converged within %d launches of one graph\n", ranks, iterations);

  check(ferry_finalize());
  for (double *array : {slab.grid, slab.next, slab.error}) check(cudaFree(array));
  check(cudaStreamDestroy(stream));
}
