// usage: mpiexec -n 2 nccl-probe [LIBNCCL]
//
// Runs an all_reduce of two NCCL ranks on one card, and times it. NCCL refuses to share a GPU
// unless each rank claims a host of its own, so this takes its socket path, on loopback.
#include <dlfcn.h>
#include <mpi.h>

#include <cstdlib>

#include "support.hpp"

namespace card {
namespace {

// The little of nccl.h that this needs.
struct UniqueId {
  char bytes[128];
};
constexpr int nccl_int32 = 2;
constexpr int nccl_sum = 0;

class Nccl {
 public:
  explicit Nccl(const char* path) : library_(dlopen(path, RTLD_NOW)) {}
  bool loaded() const { return library_ != nullptr; }

  template <typename... Arguments>
  void operator()(const std::string& name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name.c_str()));
    if (function == nullptr) throw std::runtime_error("this NCCL lacks " + name);
    if (const int result = function(arguments...)) {
      throw std::runtime_error(name + " gave NCCL error " + std::to_string(result));
    }
  }

 private:
  void* library_;
};

void time_all_reduce(const Nccl& nccl, void* comm, int rank, size_t count) {
  const size_t bytes = count * sizeof(int32_t);
  std::vector<int32_t> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = (rank + 1) * static_cast<int32_t>(i + 1);
  CUstream stream = make_stream();
  CUdeviceptr in = 0;
  check(cuMemAlloc(&in, 2 * bytes));
  check(cuMemcpyHtoDAsync(in, values.data(), bytes, stream));
  const auto call = [&] {
    nccl("ncclAllReduce", in, in + bytes, count, nccl_int32, nccl_sum, comm, stream);
    check(cuStreamSynchronize(stream));
  };
  call();
  const double time = microseconds_each(20, call);
  check(cuMemcpyDtoH(values.data(), in + bytes, bytes));
  for (size_t i = 0; i < count; ++i) {
    if (values[i] != 3 * static_cast<int32_t>(i + 1)) throw std::runtime_error("a sum is wrong");
  }
  if (rank == 0) std::printf("all_reduce of %zu bytes: %.0f us\n", bytes, time);
}

int probe(const char* path) {
  const Nccl nccl(path);
  if (is_stand_in(use_first_gpu()) || !nccl.loaded()) {
    std::puts("nccl-probe: skipped, needs a real card and NCCL");
    return 0;
  }
  int rank = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  setenv("NCCL_HOSTID", ("rank-" + std::to_string(rank)).c_str(), 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);

  int version = 0;
  UniqueId id{};
  void* comm = nullptr;
  nccl("ncclGetVersion", &version);
  if (rank == 0) nccl("ncclGetUniqueId", &id);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  nccl("ncclCommInitRank", &comm, 2, id, rank);
  if (rank == 0) std::printf("NCCL %d runs two ranks on one card\n", version);
  for (const size_t count : {size_t{2}, size_t{1} << 18}) time_all_reduce(nccl, comm, rank, count);
  nccl("ncclCommDestroy", comm);
  MPI_Finalize();
  return 0;
}

}  // namespace
}  // namespace card

int main(int argc, char** argv) {
  return card::run_program("nccl-probe",
                           [&] { return card::probe(argc > 1 ? argv[1] : "libnccl.so.2"); });
}
