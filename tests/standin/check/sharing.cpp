// Memory shared between processes.
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "fixture.hpp"

namespace checks {
namespace {

enum class Order : char { allocate, free_last, read_last };

constexpr unsigned lazy_peers = CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
constexpr auto by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

struct Answer {
  CUipcMemHandle handle;
  CUdeviceptr base;
  unsigned char first_byte;
};

class Exporter {
 public:
  Exporter() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) abort();
    socket_ = ends[0];
    std::string program = "/proc/self/exe", flag = "--exporter";
    const std::array<char*, 3> arguments = {program.data(), flag.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (posix_spawn(&process_, arguments[0], &actions, nullptr, arguments.data(), environ)) abort();
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
  }
  Exporter(const Exporter&) = delete;
  ~Exporter() {
    shutdown(socket_, SHUT_RDWR);
    close(socket_);
    waitpid(process_, nullptr, 0);
  }

  Answer ask(Order order) const {
    Answer answer{};
    if (send(socket_, &order, 1, MSG_NOSIGNAL) != 1 ||
        recv(socket_, &answer, sizeof answer, MSG_WAITALL) != sizeof answer) {
      throw std::runtime_error("the exporter has gone");
    }
    return answer;
  }

 private:
  int socket_ = -1;
  pid_t process_ = 0;
};

CUdeviceptr open_memory(const CUipcMemHandle& handle) {
  CUdeviceptr memory = 0;
  MUST(cuIpcOpenMemHandle, &memory, handle, lazy_peers);
  return memory;
}

CUresult try_opening(const CUipcMemHandle& handle) {
  CUdeviceptr memory = 0;
  return TRY(cuIpcOpenMemHandle, &memory, handle, lazy_peers);
}

using Sharing = Driver;

TEST_F(Sharing, AHandleGivesTheWholeAllocationToAnotherProcess) {
  const Exporter exporter;
  const CUdeviceptr memory = open_memory(exporter.ask(Order::allocate).handle);
  EXPECT_EQ(fetch(memory, 8), Bytes(8, 7));
  EXPECT_EQ(attribute<size_t>(memory, CU_POINTER_ATTRIBUTE_RANGE_SIZE), chunk_bytes);
  EXPECT_EQ(attribute<CUcontext>(memory, CU_POINTER_ATTRIBUTE_CONTEXT), context);
  fill(memory, 9, 1);
  EXPECT_EQ(exporter.ask(Order::read_last).first_byte, 9);
  CUipcMemHandle again{};
  EXPECT_EQ(TRY(cuIpcGetMemHandle, &again, memory), CUDA_ERROR_INVALID_VALUE);
  MUST(cuIpcCloseMemHandle, memory);
}

TEST_F(Sharing, OpeningsAreCounted) {
  const Exporter exporter;
  const CUipcMemHandle handle = exporter.ask(Order::allocate).handle;
  const CUdeviceptr memory = open_memory(handle);
  EXPECT_EQ(open_memory(handle), memory);
  MUST(cuIpcCloseMemHandle, memory);
  EXPECT_EQ(fetch(memory, 8), Bytes(8, 7));
  MUST(cuIpcCloseMemHandle, memory);
  EXPECT_EQ(TRY(cuIpcCloseMemHandle, memory), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Sharing, AProcessCannotOpenItsOwnHandle) {
  CUipcMemHandle handle{};
  MUST(cuIpcGetMemHandle, &handle, filled(1));
  EXPECT_EQ(try_opening(handle), CUDA_ERROR_INVALID_CONTEXT);
}

// cuda.h leaves this undefined, but UCX's cache of mappings does it all the time.
TEST_F(Sharing, AStaleMappingIsInTheWayOfItsSuccessor) {
  const Exporter exporter;
  const Answer first = exporter.ask(Order::allocate);
  const CUdeviceptr stale = open_memory(first.handle);
  exporter.ask(Order::free_last);
  const Answer second = exporter.ask(Order::allocate);
  if (second.base != first.base) GTEST_SKIP() << "the address was not used again";
  EXPECT_EQ(try_opening(second.handle), CUDA_ERROR_ALREADY_MAPPED);
  MUST(cuIpcCloseMemHandle, stale);
  MUST(cuIpcCloseMemHandle, open_memory(second.handle));
}

TEST_F(Sharing, ADescriptorKeepsAChunkAlive) {
  int descriptor = -1;
  const CUmemGenericAllocationHandle chunk = new_chunk(by_descriptor);
  MUST(cuMemExportToShareableHandle, &descriptor, chunk, by_descriptor, 0);
  const CUdeviceptr original = map_chunks({chunk});
  EXPECT_EQ(attribute<int>(original, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES), by_descriptor);
  fill(original, 5, chunk_bytes);
  MUST(cuMemUnmap, original, chunk_bytes);
  CUmemGenericAllocationHandle imported = 0;
  MUST(cuMemImportFromShareableHandle, &imported, reinterpret_cast<void*>(intptr_t{descriptor}),
       by_descriptor);
  close(descriptor);
  EXPECT_EQ(fetch(map_chunks({imported}), 8), Bytes(8, 5));
  EXPECT_EQ(TRY(cuMemExportToShareableHandle, &descriptor, new_chunk(), by_descriptor, 0),
            CUDA_ERROR_INVALID_VALUE);
}

TEST_F(StandinOnly, MemoryThatItsExporterFreedIsGone) {
  const Exporter exporter;
  const CUipcMemHandle handle = exporter.ask(Order::allocate).handle;
  const CUdeviceptr memory = open_memory(handle);
  exporter.ask(Order::free_last);
  EXPECT_NE(fetch(memory, 8), Bytes(8, 7));
  EXPECT_EQ(try_opening(handle), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(try_opening({}), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(StandinOnly, OneContextOfADeviceOpensHandles) {
  const Exporter exporter;
  open_memory(exporter.ask(Order::allocate).handle);
  CUcontext other = nullptr;
  MUST(cuCtxCreate, &other, nullptr, 0, 0);
  EXPECT_EQ(try_opening(exporter.ask(Order::allocate).handle), CUDA_ERROR_INVALID_CONTEXT);
  MUST(cuCtxDestroy, other);
}

TEST_F(StandinOnly, SettingsKeepHandlesShut) {
  const Exporter exporter;
  const CUipcMemHandle handle = exporter.ask(Order::allocate).handle;
  {
    const Setting setting("STANDIN_NO_IPC", "1");
    EXPECT_NE(try_opening(handle), CUDA_SUCCESS);
  }
  int can = 0;
  {
    const Setting setting("STANDIN_NO_PEER_ACCESS", "1");
    EXPECT_EQ(try_opening(handle), CUDA_SUCCESS);
    use_primary(1);
    EXPECT_EQ(try_opening(handle), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    MUST(cuDeviceCanAccessPeer, &can, 1, 0);
    EXPECT_EQ(can, 0);
  }
  MUST(cuDeviceCanAccessPeer, &can, 1, 0);
  EXPECT_EQ(can, 1);
  EXPECT_EQ(try_opening(handle), CUDA_SUCCESS);
  MUST(cuDevicePrimaryCtxRelease, 1);
}

TEST_F(StandinOnly, HundredsOfHandlesNeedFewDescriptors) {
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{64, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  const Exporter exporter;
  EXPECT_NO_THROW(for (int i = 0; i < 300; ++i) open_memory(exporter.ask(Order::allocate).handle));
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_F(StandinOnly, CopiesAreCountedByKind) {
  const Exporter exporter;
  const CUdeviceptr theirs = open_memory(exporter.ask(Order::allocate).handle);
  const CUdeviceptr mine = filled(0);
  const CUdeviceptr pinned = address(pinned_words());
  CUstream stream = new_stream();
  counters->copies = counters->ipc_copies = counters->host_copies = 0;
  counters->most_copies_in_flight = 0;
  MUST(cuStreamWaitValue32, stream, pinned, 1, CU_STREAM_WAIT_VALUE_EQ);
  MUST(cuMemcpyDtoDAsync, mine, theirs, 8, stream);
  MUST(cuMemcpyAsync, pinned + 8, mine, 8, stream);
  MUST(cuMemcpyAsync, mine + 8, mine, 8, stream);
  MUST(cuStreamWriteValue32, new_stream(), pinned, 1, 0);
  MUST(cuStreamSynchronize, stream);
  MUST(cuMemcpyAsync, mine + 8, mine, 8, stream);
  EXPECT_EQ(counters->copies, 4);
  EXPECT_EQ(counters->ipc_copies, 1);
  EXPECT_EQ(counters->host_copies, 1);
  EXPECT_EQ(counters->most_copies_in_flight, 3);
}

}  // namespace

int run_exporter() {
  use_primary();
  Answer answer{};
  for (Order order{}; recv(STDIN_FILENO, &order, 1, 0) == 1;) {
    if (order == Order::allocate) {
      MUST(cuMemAlloc, &answer.base, chunk_bytes);
      fill(answer.base, 7, 8);
      MUST(cuIpcGetMemHandle, &answer.handle, answer.base + 64);
    }
    if (order == Order::free_last) MUST(cuMemFree, answer.base);
    if (order == Order::read_last) answer.first_byte = fetch(answer.base, 1)[0];
    send(STDIN_FILENO, &answer, sizeof answer, MSG_NOSIGNAL);
  }
  return 0;
}

}  // namespace checks
