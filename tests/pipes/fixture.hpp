// A scripted source, and a way to run one test against a thread, a process and a rank.
#pragma once

#include <ferry/pipe.h>

#include <atomic>
#include <functional>

#include "../ranks/support/harness.hpp"

namespace ranks {

// NULL under --without-ferry.
inline ferry_comm world = nullptr;
inline bool is_reader() { return world == nullptr || ferry_rank(world) == 0; }

// What the source has done, in memory that all ranks and their children share.
struct Watch {
  std::atomic<int> clones, closes, resets, reads, refusals;
  std::atomic<int> server_pid;
  std::atomic<uint64_t> server_allocations;
  std::atomic<bool> released;  // ends Fault::not_ready and Fault::blocks
};
inline Watch* watch = nullptr;

// Fails the test after half a minute.
void eventually(const std::function<bool()>& condition, Where where = {});

enum class Fault {
  none,
  error,        // FERRY_ERR_UNSUPPORTED, "record 3 is torn"
  bare_status,  // FERRY_ERR_TRUNCATED, without a text
  throws,
  null_data,
  absurd_length,
  bad_kind,
  needs_reset,
  not_ready,
  blocks,
  crashes,
  exits,
};

enum class Step { read, clone, reset, length };

struct Script {
  bool map = false;
  std::vector<size_t> lengths = {5, 0, 700, 9, 70'000};
  Fault fault = Fault::none;  // only before the first reset that works
  Step faulty_step = Step::read;
  uint64_t faulty_key = 3;
  int faulty_client = 0;
  bool resettable = true;
  std::function<void()> on_clone = {};

  ferry_source functions() const;
  // Differs by all three.
  Bytes item(uint64_t key, int epoch = 0, int client = 0) const;
};

ferry_pipe_options with_prefetch(size_t prefetch);

// The reading side of a pipe to a script.
struct Reader {
  // Each checks the item, the rest of the buffer and its guards. A key past the end expects
  // FERRY_ITEM_END, and for an iterator stands for that.
  void expect_next(uint64_t key, Where where = {}) const;
  void expect_get(uint64_t key, Where where = {}) const;
  void expect_read(uint64_t key, Where where = {}) const;  // whichever suits the source

  // Into a buffer that is large enough, or has that capacity.
  ferry_status read(uint64_t key, size_t capacity = 100'000);
  void reset(Where where = {});
  ferry_status close() { return ferry_pipe_close(std::exchange(pipe, nullptr)); }

  const Script& script;
  ferry_pipe pipe = nullptr;
  int client = 0;
  int epoch = 0;
  ferry_item item{};
};

enum class Server { thread, process, rank };

// Rank 0 reads and, for Server::rank, rank 1 serves.
class Pipes : public testing::TestWithParam<Server> {
 protected:
  void SetUp() override;

  // On the reader gives open's status; on the server serve's, once it is done.
  ferry_status open(Reader& reader, const ferry_pipe_options* options);
  // Unless `body` closes the pipe, checks that closing works and ends the source's copy.
  void read_from(const Script& script, size_t prefetch, const std::function<void(Reader&)>& body,
                 ferry_status served = FERRY_OK);
};

void clear_watch();

}  // namespace ranks
