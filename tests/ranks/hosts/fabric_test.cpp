// What a job opens between the hosts of tests/rigs/hosts 1,1,2, when the user names no device.
#include <ferry/start.h>
#include <mpi.h>
#include <net/if.h>
#include <sys/resource.h>

#include <cstdlib>

#include "../../placement/node_file.hpp"
#include "../lifecycle/job.hpp"

namespace ranks {
namespace {

DECLARE_JOB("Fabric", .ranks = 4, .transports = "auto");

class Fabric : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    MPI_Init(nullptr, nullptr);
    unsetenv("UCX_NET_DEVICES");
  }
  static void TearDownTestSuite() { MPI_Finalize(); }
  void SetUp() override {
    ASSERT_NE(std::getenv("RIG_IS_ISOLATED"), nullptr) << "only for tests/rigs/hosts";
  }

  // Gives what start-up said on rank 0.
  std::string start_and_exercise() {
    testing::internal::CaptureStderr();
    job.emplace();
    std::string said = testing::internal::GetCapturedStderr();
    check_blocking(job->world, {.kind = Kind::all_to_all, .count = 100'000});
    EXPECT_TRUE(job->rank == 0 || said.empty()) << said;
    return said;
  }

  std::optional<Job> job;
};

TEST_F(Fabric, ListensOnlyOnTheInterfaceThatJoinsTheHosts) {
  // As a container network has: the same address on every host. The second rank of a host fails.
  // NOLINTNEXTLINE(cert-env33-c)
  EXPECT_NE(std::system("exec 2>&-; ip link add a0 type veth peer name a1 && ip address add "
                        "10.1.0.1/24 dev a0 && "
                        "ip link set a0 up && ip link set a1 up"),
            -1);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_NE(if_nametoindex("a0"), 0U) << "there is no second interface to stay off";
  const std::set<std::string> of_mpi = listening_addresses();
  start_and_exercise();
  std::set<std::string> of_ferry = listening_addresses();
  std::erase_if(of_ferry, [&](const std::string& address) { return of_mpi.contains(address); });
  EXPECT_FALSE(of_ferry.empty());
  for (const std::string& address : of_ferry) expect_text(address, "^0[1-3]004D0A:");  // 10.77.0.x
}

TEST_F(Fabric, NicsThatUcxCannotDriveGiveWayToTcp) {
  const fixture::TextFile machine(fixture::xml_of(fixture::Node()));
  setenv("HWLOC_XMLFILE", machine.path().c_str(), 1);
  setenv("HWLOC_THISSYSTEM", "1", 1);
  const std::string said = start_and_exercise();
  if (job->rank == 0)
    expect_text(said, "^ferry: rank 0: UCX cannot drive mlx5_[0-9]:1, so it uses eth0\n$");
}

TEST_F(Fabric, WithoutTcpMpiCarriesTheBytes) {
  setenv("UCX_TLS", "^tcp", 1);
  const std::string said = start_and_exercise();
  if (job->rank == 0) expect_text(said, "MPI carries the bytes");
  EXPECT_STREQ(ferry_transport(), "shm+mpi");
}

// Rank 1 has no descriptor for its first connection to rank 3.
TEST_F(Fabric, AnErrorOnThisRankIsNotBlamedOnThePeer) {
  ferry_comm world = nullptr;
  ASSERT_TRUE(expect_ok(ferry_init(&world)));
  if (ferry_rank(world) == 1) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit none{3, limit.rlim_max};
    const Buffer message(blank(MiB));
    setrlimit(RLIMIT_NOFILE, &none);
    const ferry_status status = ferry_send(world, message.data(), MiB, FERRY_BYTE, 3, 0);
    setrlimit(RLIMIT_NOFILE, &limit);
    expect_error(status, FERRY_ERR_SYSTEM, "^rank 1 .*UCX failed on this rank.*ulimit -n");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  (void)ferry_finalize();  // which may give the same failure
}

}  // namespace
}  // namespace ranks
