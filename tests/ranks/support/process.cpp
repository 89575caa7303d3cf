#include "process.hpp"

#include <ferry/inspect.h>

#include <array>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <thread>
#include <vector>

#include "check.hpp"

namespace ranks {

int launcher_rank() {
  for (const char* name : {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}) {
    if (const char* value = std::getenv(name)) return std::stoi(value);
  }
  return 0;
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

size_t mapped_bytes(const std::string& pattern) {
  std::ifstream maps("/proc/self/maps");
  size_t total = 0;
  for (std::string line; std::getline(maps, line);) {
    if (!matches(line, pattern)) continue;
    size_t dash = 0;
    const size_t start = std::stoull(line, &dash, 16);
    total += std::stoull(line.substr(dash + 1), nullptr, 16) - start;
  }
  return total;
}

size_t private_bytes() { return mapped_bytes("^[0-9a-f-]+ rw.p "); }

static size_t entries_in(const char* folder) {
  const std::filesystem::directory_iterator entries(folder);
  return static_cast<size_t>(std::distance(begin(entries), end(entries)));
}

size_t open_descriptors() { return entries_in("/proc/self/fd"); }
size_t running_threads() { return entries_in("/proc/self/task"); }

std::set<std::string> listening_addresses() {
  std::set<std::string> own;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    own.insert(std::filesystem::read_symlink(entry, closed));
  }
  std::set<std::string> addresses;
  std::istringstream lines(read_file("/proc/self/net/tcp") + read_file("/proc/self/net/tcp6"));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    if (fields[3] == "0A" && own.contains("socket:[" + fields[9] + "]"))
      addresses.insert(fields[1]);
  }
  return addresses;
}

uint64_t messages_by(const std::string& path_name) {
  for (int number = 0; ferry_path_name(static_cast<ferry_path>(number)) != nullptr; ++number) {
    const auto path = static_cast<ferry_path>(number);
    if (path_name != ferry_path_name(path)) continue;
    uint64_t messages = 0;
    expect_ok(ferry_path_traffic(path, &messages, nullptr));
    return messages;
  }
  throw std::invalid_argument("no path is called " + path_name);
}

Signals::Signals(ferry_comm comm) : comm_(comm) {
  std::array<char, PATH_MAX> name{};
  if (ferry_rank(comm) == 0) {
    const std::string model = std::filesystem::temp_directory_path() / "ranks-test-XXXXXX";
    model.copy(name.data(), name.size() - 1);
    if (!mkdtemp(name.data())) report_failure("cannot make " + model);
  }
  if (!expect_ok(ferry_broadcast(comm, name.data(), name.size(), FERRY_BYTE, 0, nullptr))) {
    throw std::runtime_error("the ranks have no folder for signals");
  }
  folder_ = name.data();
}

Signals::~Signals() {
  // Where the test has lost a rank, the news may come before this barrier or during it.
  const ferry_status status = ferry_barrier(comm_, nullptr);
  if (status != FERRY_ERR_PEER_LOST) expect_ok(status);
  std::error_code ignored;
  if (ferry_rank(comm_) == 0) std::filesystem::remove_all(folder_, ignored);
}

void Signals::raise(const std::string& name) const {
  if (!std::ofstream(folder_ + "/" + name)) report_failure("cannot write in " + folder_);
}

bool Signals::await(const std::string& name) const {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!std::filesystem::exists(folder_ + "/" + name)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

}  // namespace ranks
