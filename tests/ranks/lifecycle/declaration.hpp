// What job a test needs, declared beside the test. The scripts start jobs from these declarations.
#pragma once

#include <string>

namespace ranks {

struct JobDeclaration {
  int ranks = 0;
  // Values of FERRY_TRANSPORT, with commas between them. The test runs once on each.
  const char* transports = "auto,ucx";
  // Ranks die or skip MPI_Finalize, so the job's exit status means nothing. Each rank must print
  // its own verdict.
  bool loses_ranks = false;
};

// NAME is "Suite", or "Suite.Test" for a test that does not follow its suite's declaration. The
// other arguments initialize a JobDeclaration.
#define DECLARE_JOB(name, ...)                                     \
  [[maybe_unused]] const bool RANKS_JOIN(declared_, __COUNTER__) = \
      ::ranks::declare_job(name, {__VA_ARGS__})
#define RANKS_JOIN(a, b) RANKS_JOIN_EXPANDED(a, b)
#define RANKS_JOIN_EXPANDED(a, b) a##b

bool declare_job(const char* name, const JobDeclaration& job) noexcept;

// That of the running test. Throws if it has none.
const JobDeclaration& declared_job();

// A line for each test: "Suite.Test RANKS TRANSPORTS exit-status|each-rank". Throws if a test has
// no declaration, or if a declaration is repeated or applies to no test.
std::string list_jobs();

}  // namespace ranks
