// One MPI run holds all the tests, and each starts and ends Ferry for itself.
#pragma once

#include <optional>

#include "../ranks/support/harness.hpp"

namespace ranks {

// An environment variable, for a scope.
class Setting {
 public:
  Setting(const char* name, const char* value);
  ~Setting();
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// From ferry_init to ferry_finalize.
class Session {
 public:
  Session();
  ~Session() { expect_ok(ferry_finalize()); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  void barrier(Where where = {}) const { expect_ok(ferry_barrier(world, nullptr), where); }
  // Every collective, by each path that a node has.
  void exercise(Where where = {}) const;
  // Sends `bytes` to the next rank, and checks what comes from the one before.
  void pass_round(size_t bytes, int label, Memory memory = Memory::host, Where where = {}) const;

  ferry_comm world = nullptr;
  int rank = -1, size = 0;
};

// Holds the ranks together without Ferry, and without keeping a core busy.
void meet_outside();

// What this process has from malloc.
size_t heap_bytes();

}  // namespace ranks
