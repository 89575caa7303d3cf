// Starts one real rank in a simulated job of 512 nodes with 128 ranks each.
#include <gtest/gtest.h>
#include <malloc.h>

#include <filesystem>
#include <mutex>

#include "runtime/runtime.hpp"

namespace ferry {
namespace {

constexpr int ranks_per_node = 128;

// Every other rank says what this one says, from its own node.
class SimulatedJob final : public Bootstrap {
 public:
  explicit SimulatedJob(int nodes) : nodes_(nodes) {}

  int rank() const override { return 0; }
  int size() const override { return nodes_ * ranks_per_node; }

  std::vector<std::string> all_gather(std::string_view mine, Duration /*timeout*/) override {
    std::vector<std::string> all(static_cast<size_t>(size()), std::string(mine));
    address_bytes = mine.size();
    if (++rounds > 1) return all;
    for (size_t rank = 1; rank < all.size(); ++rank) {
      auto facts = read_as<Card::Facts>(bytes_of_text(mine));
      facts.node += rank / ranks_per_node;
      facts.machine += rank / ranks_per_node;
      facts.token += rank;
      if (rank < ranks_per_node) neighbours_.emplace_back(facts.token);
      std::memcpy(all[rank].data(), &facts, sizeof facts);
    }
    return all;
  }

  int rounds = 0;
  size_t address_bytes = 0;

 private:
  int nodes_;
  std::vector<Doorbell> neighbours_;
};

struct Cost {
  int rounds;
  size_t address_bytes, heap_bytes, descriptors;
};

Cost cost_of_starting(int nodes) {
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  Lock lock;
  const std::lock_guard hold(lock);
  SimulatedJob job(nodes);
  const size_t before = heap_bytes();
  const Runtime runtime(lock, job, {});
  const auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return {job.rounds, job.address_bytes, heap_bytes() - before, static_cast<size_t>(descriptors)};
}

TEST(StartUp, OnlyTheTableOfRanksGrowsWithTheJob) {
  setenv("UCX_NET_DEVICES", "lo", 1);
  const Cost small = cost_of_starting(2);
  const Cost large = cost_of_starting(512);
  EXPECT_EQ(small.rounds, 2);
  EXPECT_EQ(large.rounds, 2);
  EXPECT_EQ(large.descriptors, small.descriptors);  // a connection would be a socket
  EXPECT_LE(large.heap_bytes,
            small.heap_bytes + 512 * ranks_per_node * (large.address_bytes + 200));
}

}  // namespace
}  // namespace ferry
