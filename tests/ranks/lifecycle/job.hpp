// Tests that need a job of their own.
#pragma once

#include "../support/harness.hpp"
#include "declaration.hpp"

namespace ranks {

// Ferry, from ferry_init to ferry_finalize, on the ranks that the test has declared.
class Job {
 public:
  Job();
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  ferry_comm duplicate() const;

  ferry_comm world = nullptr;
  int rank = -1;
  bool may_keep_buffers = false;
};

// Every kind of call must give this failure, and destroying the communicator must work.
void expect_failed_for_good(ferry_comm comm, ferry_status status, const std::string& text,
                            Where where = {});

}  // namespace ranks
