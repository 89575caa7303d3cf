// The fixture of every test that is valid at any number of ranks.
#pragma once

#include <string>
#include <vector>

#include "../support/harness.hpp"

namespace ranks {

inline ferry_comm world = nullptr;
inline bool quick = false;         // --quick
inline std::string expected_path;  // --expect-path

// Sizes in bytes on both sides of each point where the library changes method.
std::vector<size_t> sizes_around_thresholds(size_t element_bytes);

// --quick cuts large sizes to one that still waits for its receive.
size_t large(size_t bytes);

// Gives a test its own copy of the world, and fails it on every rank if it fails on one.
class RankTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  void barrier(Where where = {}) const { expect_ok(ferry_barrier(comm, nullptr), where); }

  ferry_comm comm = nullptr;
  const int rank = ferry_rank(world);
  const int size = ferry_size(world);
  const size_t members = static_cast<size_t>(size);
  const int last = size - 1;
  const int left = (rank + last) % size;
  const int right = (rank + 1) % size;
};

// A message's buffer and request. Labels tell one rank's messages apart.
class Send {
 public:
  Send(ferry_comm comm, size_t bytes, int peer, int tag, int label = 0, Where where = {});
  void finish(Where where = {}) { expect_ok(ferry_wait(&request), where); }

  Buffer buffer;
  ferry_request request = nullptr;
};

class Receive {
 public:
  Receive(ferry_comm comm, size_t room, int peer, int tag, Where where = {});
  Receive(const Receive&) = delete;
  Receive& operator=(const Receive&) = delete;
  // Waits, then checks the envelope, the payload and the room left over.
  void finish(size_t bytes, int source, int tag, int label = 0, Where where = {});

  Buffer buffer;
  ferry_message got{};
  ferry_request request = nullptr;
};

}  // namespace ranks
