#include "request.hpp"

#include <chrono>

namespace bench {

void Request::finish(Library library, Computation* computation, int tests) {
  using Clock = std::chrono::steady_clock;
  for (int part = 0; computation != nullptr && part <= tests; ++part) {
    const Clock::time_point start = Clock::now();
    std::chrono::duration<double> spent{};
    while (spent.count() * (tests + 1) < computation->seconds) spent = Clock::now() - start;
    computation->seconds_spent += spent.count();
    int done = 0;
    if (part < tests && library == Library::mpi) MPI_Test(&mpi, &done, MPI_STATUS_IGNORE);
    if (part < tests && library == Library::ferry) require(ferry_test(&ferry, &done));
  }
  // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): the caller has started it
  library == Library::mpi ? void(MPI_Wait(&mpi, MPI_STATUS_IGNORE)) : require(ferry_wait(&ferry));
}

}  // namespace bench
