#include "forks.hpp"

#include <arpa/inet.h>
#include <mpi.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

namespace start_test {
namespace {

void forget_launchers() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (ranks::matches(text,
                       "^((SLURM|PMIX?|OMPI|TORCHELASTIC|MASTER|JAX|FLUX|PALS|PBS|LSB|MPI)_|RANK=|"
                       "WORLD_SIZE=)")) {
      names.push_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

[[noreturn]] void live_as_fork(const std::function<void()>& body) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(150);
  forget_launchers();
  set_variables({{"FERRY_TIMEOUT", "60"}, {"UCX_NET_DEVICES", "lo"}});
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

pid_t flush_and_fork() {
  (void)std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid < 0) ferry::fail_with_errno("fork");
  return pid;
}

void require_started(ferry_status status) {
  if (status != FERRY_OK) throw std::runtime_error(ferry_last_error());
}

}  // namespace

Fork::Fork(const std::function<void()>& body) : pid_(flush_and_fork()) {
  if (pid_ == 0) live_as_fork(body);
}

Fork::~Fork() {
  if (pid_ != 0) {
    EXPECT_EQ(wait(), 0) << "the wait status of a fork";
  }
}

void Fork::signal(int number) const { kill(pid_, number); }

void Fork::expect_death_by(int number) {
  const int status = wait();
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == number) << status;
}

int Fork::wait() {
  int status = -1;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

std::list<Fork> start_ranks(int count, const std::function<void(int rank)>& body) {
  std::list<Fork> forks;
  for (int rank = 0; rank < count; ++rank) {
    forks.emplace_back([&] {
      SCOPED_TRACE(join("rank ", rank));
      body(rank);
    });
  }
  return forks;
}

Counter::Counter()
    : value_(new (mmap(nullptr, sizeof *value_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                       -1, 0)) std::atomic<int64_t>(0)) {}

void Counter::await(int64_t at_least) const {
  await_condition([&] { return *value_ >= at_least; });
}

Port::Port() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  const int on = 1;
  sockaddr_in name{};
  name.sin_family = AF_INET;
  name.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t length = sizeof name;
  auto* generic = reinterpret_cast<sockaddr*>(&name);
  // Bound first, so that the port is not one that another test shares in this way.
  if (bind(socket_.get(), generic, length) != 0 ||
      setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      getsockname(socket_.get(), generic, &length) != 0) {
    ferry::fail_with_errno("reserve a port");
  }
  number = ntohs(name.sin_port);
}

void Port::listen() const { ASSERT_EQ(::listen(socket_.get(), 4), 0); }

Folder::Folder() : path(std::filesystem::temp_directory_path() / "start-test-XXXXXX") {
  if (mkdtemp(path.data()) == nullptr) ferry::fail_with_errno("make a folder");
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

Agent::Agent()
    : process_([this] {
        ferry_store store = nullptr;
        expect_ok(ferry_store_serve_tcp("127.0.0.1", port.number, nullptr, &store));
        while (*done_ == 0) usleep(5000);
        expect_ok(ferry_store_close(store));
      }) {}

ferry_store Agent::connect() const {
  ferry_store store = nullptr;
  require_started(ferry_store_open_tcp("127.0.0.1", port.number, nullptr, &store));
  return store;
}

void set_variables(const Variables& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

void set_env_variables(const Port& port, int rank, int size) {
  set_variables({{"MASTER_ADDR", "127.0.0.1"},
                 {"MASTER_PORT", join(port.number)},
                 {"RANK", join(rank)},
                 {"WORLD_SIZE", join(size)}});
}

void await_condition(const std::function<bool()>& holds) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
    std::this_thread::sleep_for(1ms);
  }
}

ferry_options arriving_within(double seconds) {
  ferry_options options = FERRY_OPTIONS_INIT;
  options.arrival_seconds = seconds;
  return options;
}

ferry_comm start_at(const std::string& url, int rank, int size) {
  ferry_comm world = nullptr;
  require_started(ferry_init_url(url.c_str(), rank, size, nullptr, &world));
  return world;
}

void check_and_finalize(ferry_status started, const ferry_comm& world, int rank, int size,
                        const std::string& method) {
  require_started(started);
  EXPECT_EQ(ferry_is_initialized(), 1);
  EXPECT_EQ(ferry_start_method(), method);
  ASSERT_EQ(ferry_size(world), size);
  ASSERT_EQ(ferry_rank(world), rank);
  const int32_t mine = 100 + rank;
  std::vector<int32_t> all(static_cast<size_t>(size));
  expect_ok(ferry_all_gather(world, &mine, all.data(), 1, FERRY_INT32, nullptr));
  for (int other = 0; other < size; ++other) EXPECT_EQ(all[size_t(other)], 100 + other);
  expect_ok(ferry_finalize());
  EXPECT_EQ(ferry_is_initialized(), 0);
  int mpi_started = 0;
  MPI_Initialized(&mpi_started);
  EXPECT_EQ(mpi_started != 0, method == "mpi");
}

}  // namespace start_test
