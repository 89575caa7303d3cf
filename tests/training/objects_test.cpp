// Bytes of unknown length, and communicators taken in turn.
#include <ferry/objects.h>
#include <ferry/round_robin.h>

#include "tensors.hpp"

namespace ranks {
namespace {

class Objects : public TrainingTest {
 protected:
  static Bytes contents(size_t number) {
    return pattern(Sizes{11, 0, 300'000, 1}[number % 4], static_cast<int>(number));
  }

  ferry_object make(size_t number) {
    const Buffer& buffer = buffers_.emplace_back(contents(number));
    return {buffer.data(), buffer.size()};
  }

  // They must be objects `first` and up. Frees them.
  static void expect_received(std::vector<ferry_object>& objects, size_t first = 0) {
    for (size_t i = 0; i < objects.size(); ++i) {
      const auto* data = static_cast<const uint8_t*>(objects[i].data);
      EXPECT_TRUE(Bytes(data, data + objects[i].bytes) == contents(first + i)) << "object " << i;
      EXPECT_EQ(data == nullptr, objects[i].bytes == 0);
    }
    ferry_free_objects(objects.data(), objects.size());
    EXPECT_TRUE(objects.empty() || objects[0].data == nullptr);
  }

 private:
  std::deque<Buffer> buffers_;
};

TEST_F(Objects, Broadcast) {
  std::vector<ferry_object> objects(6);
  for (size_t i = 0; rank == last && i < objects.size(); ++i) objects[i] = make(i);
  const void* given = objects[0].data;
  expect_ok(ferry_broadcast_objects(comm, objects.data(), objects.size(), last));
  if (rank != last) expect_received(objects);
  EXPECT_EQ(objects[0].data, given);
  expect_ok(ferry_broadcast_objects(comm, nullptr, 0, 0));
}

TEST_F(Objects, ScatterGatherAndAllGather) {
  std::vector<ferry_object> list, mine(1), gathered(rank == last ? members : 0), all(members);
  for (size_t i = 0; rank == 0 && i < members; ++i) list.push_back(make(i));
  expect_ok(ferry_scatter_objects(comm, list.data(), mine.data(), 0));
  expect_received(mine, own);
  const ferry_object given = make(own);
  expect_ok(ferry_gather_objects(comm, &given, gathered.data(), last));
  expect_received(gathered);
  expect_ok(ferry_all_gather_objects(comm, &given, all.data()));
  expect_received(all);
}

TEST_F(Objects, BadCallsChangeNothing) {
  std::vector<ferry_object> objects(members + 1, {nullptr, 3});
  expect_error(ferry_broadcast_objects(comm, objects.data(), 1, rank), FERRY_ERR_INVALID,
               R"(objects\[0\]: data is NULL)");
  expect_invalid(ferry_scatter_objects(comm, nullptr, objects.data(), rank), "in_list");
  expect_invalid(ferry_gather_objects(comm, objects.data(), nullptr, rank), "out_list");
  expect_invalid(ferry_gather_objects(comm, objects.data(), objects.data(), -1), "root");
  expect_invalid(ferry_all_gather_objects(comm, nullptr, objects.data()), "in");
  if (size == 1) return;
  if (rank == 0) objects = {make(0), make(3)};
  expect_mismatch([&](ferry_comm on) {
    return ferry_broadcast_objects(on, objects.data(), rank == 0 ? 2 : 1, 0);
  });
  EXPECT_TRUE(rank == 0 || objects[0].bytes == 3);
}

using RoundRobin = TrainingTest;

TEST_F(RoundRobin, TakesItsCommunicatorsInTurn) {
  std::array<ferry_comm, 2> comms = {comm, nullptr};
  expect_ok(ferry_comm_dup(comm, &comms[1]));
  ferry_round_robin turns = nullptr;
  expect_ok(ferry_round_robin_create(comms.data(), 2, &turns));
  std::array<ferry_request, 5> requests{};
  std::array<int32_t, 5> values = {1, 2, 3, 4, 5};
  for (size_t i = 0; i < values.size(); ++i) {
    ferry_comm next = ferry_round_robin_next(turns);
    EXPECT_EQ(next, comms[i % 2]);
    expect_ok(
        ferry_all_reduce(next, &values[i], &values[i], 1, FERRY_INT32, FERRY_SUM, &requests[i]));
  }
  expect_ok(ferry_wait_all(requests.data(), requests.size()));
  EXPECT_EQ(values, (std::array{size, 2 * size, 3 * size, 4 * size, 5 * size}));
  expect_ok(ferry_round_robin_destroy(turns));
  EXPECT_EQ(ferry_round_robin_next(turns), nullptr);
  expect_invalid(ferry_round_robin_destroy(turns), "round_robin");
  expect_ok(ferry_comm_destroy(comms[1]));

  expect_invalid(ferry_round_robin_create(comms.data(), 2, &turns), "destroyed");
  expect_invalid(ferry_round_robin_create(comms.data(), 0, &turns), "empty");
  if (size == 1) return;
  expect_ok(ferry_comm_split_blocks(comm, 1, &comms[1]));
  expect_invalid(ferry_round_robin_create(comms.data(), 2, &turns), "rank 0 of 1");
  expect_ok(ferry_comm_destroy(comms[1]));
}

}  // namespace
}  // namespace ranks
