// Each way to start, and which of them plain ferry_init takes.
#include <mpi.h>

#include <cmath>
#include <filesystem>

#include "forks.hpp"

namespace start_test {
namespace {

void expect_method(const Variables& variables, const char* method, Where where = {}) {
  run_in_fork([&] {
    set_variables(variables);
    expect_text(ferry_start_method(), join("^", method, "$"), where);
    EXPECT_EQ(ferry_is_torchelastic_launched() != 0, variables.contains("TORCHELASTIC_RUN_ID"));
  });
}

TEST(Detection, TakesTheFirstThatApplies) {
  Variables variables;
  const auto adding = [&](const Variables& more) {
    for (const auto& [name, value] : more) variables[name] = value;
    return variables;
  };
  expect_method({}, "alone");
  expect_method(adding({{"MASTER_ADDR", "127.0.0.1"}, {"MASTER_PORT", "1"}}), "alone");
  expect_method(adding({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}}), "alone");
  expect_method(adding({{"RANK", " "}, {"WORLD_SIZE", "2"}}), "alone");
  expect_method(adding({{"RANK", "0"}}), "env");
  expect_method(adding({{"PMI_RANK", "0"}}), "mpi");
  expect_method(adding({{"TORCHELASTIC_RUN_ID", "none"}}), "torchrun");

  variables = {{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "1"}};
  expect_method(variables, "alone");
  expect_method(adding({{"SLURM_STEP_NUM_TASKS", "2"}}), "mpi");
  expect_method(adding({{"MASTER_ADDR", "127.0.0.1"}, {"MASTER_PORT", "1"}}), "env");
}

TEST(Detection, TheProgramsOwnMpiComesFirst) {
  const Port port;
  run_in_fork([&] {
    MPI_Init(nullptr, nullptr);
    set_env_variables(port, 0, 1);
    set_variables({{"TORCHELASTIC_RUN_ID", "none"}});
    ferry_comm world = nullptr;
    check_and_finalize(ferry_init(&world), world, 0, 1, "mpi");
    MPI_Finalize();
  });
}

TEST(Detection, AWorldOfOneNeedsNoMpi) {
  run_in_fork([] {
    ferry_comm world = nullptr;
    EXPECT_EQ(ferry_transport(), nullptr);
    set_variables({{"FERRY_TRANSPORT", "mpi"}});
    expect_error(ferry_init(&world), FERRY_ERR_INVALID, "FERRY_TRANSPORT is mpi.*MPI_Init");

    set_variables({{"FERRY_TRANSPORT", "ucx"}, {"FERRY_DEBUG", "info"}, {"WORLD_SIZE", "4"}});
    testing::internal::CaptureStderr();
    const ferry_status started = ferry_init(&world);
    expect_text(testing::internal::GetCapturedStderr(),
                "RANK is not set.*world of one.*topology [0-9.]+ ms.*transports [0-9.]+ ms");
    EXPECT_STREQ(ferry_transport(), "ucx");
    check_and_finalize(started, world, 0, 1, "alone");
  });
}

TEST(Ways, EnvTcpAndFile) {
  const Port port;
  const Folder folder;
  const std::string file = folder.path + "/meeting";
  run_ranks(3, [&](int rank) {
    ferry_comm world = nullptr;
    set_env_variables(port, rank, 3);
    set_variables({{"FERRY_STORE_TOKEN", "Shared secret"}});
    const ferry_status started = ferry_init(&world);
    EXPECT_STREQ(ferry_transport(), "shm+ucx");
    ferry_comm other = nullptr;
    expect_error(ferry_init_url("env://", rank, 3, nullptr, &other), FERRY_ERR_INVALID, "already");
    run_in_fork([&] {
      EXPECT_EQ(ferry_is_initialized(), 0);
      expect_error(ferry_init(&other), FERRY_ERR_INVALID, "fork");
      _exit(testing::Test::HasFailure());
    });
    check_and_finalize(started, world, rank, 3, "env");

    // What is given beats the environment.
    const int turned = (rank + 1) % 3;
    check_and_finalize(ferry_init_url("ENV://", turned, FERRY_DETECT, nullptr, &world), world,
                       turned, 3, "env");
    const std::string url = join(port.url(), "?world_size=3&rank=", 2 - rank);
    check_and_finalize(ferry_init_url(url.c_str(), FERRY_DETECT, FERRY_DETECT, nullptr, &world),
                       world, 2 - rank, 3, "tcp");
    check_and_finalize(ferry_init_url(("file://" + file).c_str(), rank, 3, nullptr, &world), world,
                       rank, 3, "file");
  });
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST(Ways, ACoordinatorWithGapsFilledByEachLauncher) {
  const Port port;
  // The port comes from the job's id, so the address has to be this test's own.
  const std::string host = join("127.2.[", getpid() / 256 % 256, "-255].", getpid() % 256, ",x");
  run_ranks(2, [&](int rank) {
    const auto start = [](const char* address, int expected_rank) {
      ferry_comm world = nullptr;
      check_and_finalize(
          ferry_init_coordinator(address, FERRY_DETECT, FERRY_DETECT, nullptr, &world), world,
          expected_rank, 2, "coordinator");
    };
    set_variables({{"SLURM_PROCID", join(rank)},
                   {"SLURM_NTASKS", "2"},
                   {"SLURM_JOB_ID", "77"},
                   {"SLURM_STEP_NODELIST", host}});
    start(nullptr, rank);
    set_variables({{"PMI_RANK", join(1 - rank)}, {"PMI_SIZE", "2"}, {"SLURM_NTASKS", "9"}});
    start(port.address().c_str(), 1 - rank);
    set_variables({{"OMPI_COMM_WORLD_RANK", join(rank)},
                   {"OMPI_COMM_WORLD_SIZE", "2"},
                   {"PMI_SIZE", "9"},
                   {"JAX_COORDINATOR_ADDRESS", port.address()}});
    start(nullptr, rank);
  });
}

ferry_status open_agents_store(void* agent, const char* url, int* rank, int* size, double seconds,
                               ferry_store* store) {
  EXPECT_EQ(seconds, 60);
  EXPECT_EQ(*size, FERRY_DETECT);
  if (std::string_view(url).starts_with("my://broken")) return ferry_store_open_memory(nullptr);
  *rank = 1 - *rank;
  *size = 2;
  *store = static_cast<Agent*>(agent)->connect();
  return FERRY_OK;
}

TEST(Ways, AnExistingStoreAndARegisteredScheme) {
  Agent agent;
  run_ranks(2, [&](int rank) {
    ferry_comm world = nullptr;
    ferry_store store = agent.connect();
    const ferry_status started = ferry_init_store(store, rank, 2, nullptr, &world);
    expect_ok(ferry_store_close(store));
    check_and_finalize(started, world, rank, 2, "store");

    expect_ok(ferry_register_scheme("My", open_agents_store, &agent));
    for (const char* refused : {"my", "TCP", "", "my://"}) {
      expect_invalid(ferry_register_scheme(refused, open_agents_store, nullptr), "scheme");
    }
    expect_invalid(ferry_register_scheme("other", nullptr, nullptr), "handler");
    expect_error(ferry_init_url("my://broken", rank, FERRY_DETECT, nullptr, &world),
                 FERRY_ERR_INVALID, "handler of my:// failed.*store is NULL");
    const std::string url = join("my://x?colour=red&rank=", rank);
    check_and_finalize(ferry_init_url(url.c_str(), FERRY_DETECT, FERRY_DETECT, nullptr, &world),
                       world, 1 - rank, 2, "my");
  });
}

TEST(Ways, RendezvousGivesAFreshStoreThatOutlivesItsServersHandle) {
  const Port port;
  const Counter closing;
  run_ranks(2, [&](int own) {
    set_env_variables(port, own, 2);
    for (int round = 1; round <= 3; ++round) {
      int rank = FERRY_DETECT;
      int size = FERRY_DETECT;
      ferry_store store = nullptr;
      ASSERT_TRUE(expect_ok(ferry_rendezvous("env://", &rank, &size, 60, &store)));
      EXPECT_EQ(join(rank, " of ", size), join(own, " of 2"));
      EXPECT_EQ(ferry_is_initialized(), 0);
      if (rank == 1) closing.await(round);
      if (rank == 1) usleep(20'000);
      int64_t sum = 0;
      expect_ok(ferry_store_add(store, "count", 1, &sum));
      EXPECT_EQ(sum, rank + 1);
      if (rank == 0) ++*closing;
      expect_ok(ferry_store_close(store));
    }
  });
}

TEST(Ways, BadArgumentsAreNamed) {
  const Port port;
  run_in_fork([&] {
    ferry_comm world = nullptr;
    const auto refuse = [&](const std::string& url, int rank, int size, const char* text) {
      expect_error(ferry_init_url(url.c_str(), rank, size, nullptr, &world), FERRY_ERR_INVALID,
                   text);
    };
    refuse(port.address(), 0, 1, "url.*scheme");
    refuse("zk://x", 0, 1, "\"zk\".*env, file, tcp");
    refuse("tcp://127.0.0.1", 0, 1, "host:port");
    refuse("file://relative", 0, 1, "absolute path");
    refuse("env://", 0, 1, "MASTER_ADDR");
    refuse(port.url() + "?rank=0", 0, 1, "rank.*given already");
    refuse(port.url() + "?ranks=0", 0, 1, "\"ranks\"");
    refuse(port.url(), 2, 2, "rank is 2.*size, 2");
    refuse(port.url(), -2, 2, "rank is -2");
    refuse(port.url(), FERRY_DETECT, 2, "rank was not given");
    expect_invalid(ferry_init_url(nullptr, 0, 1, nullptr, &world), "url");
    expect_invalid(ferry_init_url("env://", 0, 1, nullptr, nullptr), "world");
    expect_invalid(ferry_init_store(nullptr, 0, 1, nullptr, &world), "store");
    expect_invalid(ferry_init_coordinator(nullptr, 1, 0, nullptr, &world), "address");
    expect_invalid(ferry_init_coordinator("x:1", -3, 0, nullptr, &world), "num_processes");
    ferry_options options = arriving_within(NAN);
    expect_invalid(ferry_init_with_options(&options, &world), "arrival_seconds");

    set_env_variables(port, 0, 1);
    set_variables({{"WORLD_SIZE", "two"}});
    expect_invalid(ferry_init(&world), "WORLD_SIZE");
    set_variables({{"WORLD_SIZE", "1"}});
    options.size = offsetof(ferry_options, arrival_seconds);  // an older program's
    check_and_finalize(ferry_init_with_options(&options, &world), world, 0, 1, "env");
  });
}

TEST(DefaultStore, ServesWhileRankZeroIsBusyAndUntilAllHaveFinalized) {
  const Port port;
  const Counter stage;
  run_ranks(3, [&](int rank) {
    ferry_store store = nullptr;
    expect_error(ferry_store_open_default(&store), FERRY_ERR_INVALID, "not running");
    start_at(port.url(), rank, 3);
    if (rank == 0) {
      stage.await(2);  // outside Ferry, and never a client
      ++*stage;
      return static_cast<void>(expect_ok(ferry_finalize()));
    }
    expect_ok(ferry_store_open_default(&store));
    expect_ok(ferry_store_add(store, "sum", rank, nullptr));
    ++*stage;
    stage.await(3);
    usleep(50'000);
    int64_t sum = 0;
    expect_ok(ferry_store_add(store, "sum", 0, &sum));
    EXPECT_EQ(sum, 3);
    expect_ok(ferry_store_close(store));
    expect_ok(ferry_finalize());
  });
}

// Whether something listens on that address, which is in the hexadecimal of /proc/net/tcp.
bool listens_at(const char* address, int port) {
  return ranks::matches(ranks::read_file("/proc/self/net/tcp"),
                        join(address, ":", std::hex, std::uppercase, port, " 0+:0000 0A"));
}

TEST(DefaultStore, ListensOnOneAddressAndWantsItsOwnToken) {
  const Port port;
  run_ranks(2, [&](int rank) {
    for (const auto& [host, address] : Variables{{"auto", "0100007F"}, {"127.0.0.9", "0900007F"}}) {
      set_variables({{"FERRY_STORE_HOST", host}});
      start_at(host == "auto" ? port.url() : join("tcp://", host, ":", port.number), rank, 2);
      ferry_store store = nullptr;
      expect_ok(ferry_store_open_default(&store));
      const int number = ferry_store_port(store);
      EXPECT_TRUE(listens_at(address.c_str(), number));
      ferry_store stranger = nullptr;
      expect_error(ferry_store_open_tcp(host == "auto" ? "127.0.0.1" : host.c_str(), number,
                                        nullptr, &stranger),
                   FERRY_ERR_INVALID, "token");
      expect_ok(ferry_store_close(store));
      expect_ok(ferry_finalize());
    }
  });
}

}  // namespace
}  // namespace start_test
