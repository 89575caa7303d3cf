#include "session.hpp"

#include <malloc.h>
#include <mpi.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace ranks {

Setting::Setting(const char* name, const char* value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  setenv(name, value, 1);
}

Setting::~Setting() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

Session::Session() {
  if (ferry_init(&world) != FERRY_OK) throw std::runtime_error(ferry_last_error());
  rank = ferry_rank(world);
  size = ferry_size(world);
}

void Session::exercise(Where where) const {
  for (const Traits& traits : all_collectives) {
    check_blocking(world, {.kind = traits.kind, .count = 10}, where);
    check_nonblocking(world, {.kind = traits.kind, .count = 70'000}, where);
  }
  pass_round(MiB, 0, Memory::host, where);
}

void Session::pass_round(size_t bytes, int label, Memory memory, Where where) const {
  const int left = (rank + size - 1) % size;
  const Buffer in(pattern(bytes, rank, label), memory);
  const Buffer out(blank(bytes), memory);
  ferry_request send = nullptr;
  expect_ok(ferry_isend(world, in.data(), bytes, FERRY_BYTE, (rank + 1) % size, 0, &send), where);
  expect_ok(ferry_recv(world, out.data(), bytes, FERRY_BYTE, left, 0, nullptr), where);
  expect_ok(ferry_wait(&send), where);
  out.expect(pattern(bytes, left, label), where);
}

void meet_outside() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; done == 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE)) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

}  // namespace ranks

int main(int argc, char** argv) {
  ranks::start_harness(&argc, argv);
  if (testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();
  const std::string flag = argc == 2 ? argv[1] : "";
  if ((argc > 1 && flag != "--small-shm" && flag != "--loses-ranks") ||
      testing::GTEST_FLAG(filter) == "*") {
    std::fputs(
        "usage: mpiexec -n N hostile-test [--small-shm | --loses-ranks] --gtest_filter=SUITES\n",
        stderr);
    return 2;
  }
  {
    // MPICH's own UCX cannot start with little room in /dev/shm. Ferry gets no such help.
    std::optional<ranks::Setting> for_mpi_alone;
    if (flag == "--small-shm") for_mpi_alone.emplace("UCX_TLS", "^posix");
    MPI_Init(nullptr, nullptr);
  }
  const int verdict = ranks::give_verdict(RUN_ALL_TESTS() == 0);
  // After a death MPI_Finalize would hang.
  if (flag != "--loses-ranks") MPI_Finalize();
  return verdict;
}
