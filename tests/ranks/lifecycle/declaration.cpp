#include "declaration.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>
#include <stdexcept>

namespace ranks {
namespace {

using Declarations = std::multimap<std::string, JobDeclaration>;

Declarations& declarations() {
  static Declarations all;
  return all;
}

std::string full_name(const testing::TestInfo& test) {
  return std::string(test.test_suite_name()) + "." + test.name();
}

const Declarations::value_type& declaration_of(const testing::TestInfo& test) {
  for (const std::string& name : {full_name(test), std::string(test.test_suite_name())}) {
    if (declarations().count(name) > 1) throw std::logic_error(name + " is declared twice");
    if (declarations().contains(name)) return *declarations().find(name);
  }
  throw std::logic_error(full_name(test) + " has no DECLARE_JOB");
}

}  // namespace

bool declare_job(const char* name, const JobDeclaration& job) noexcept {
  declarations().emplace(name, job);
  return true;
}

const JobDeclaration& declared_job() {
  return declaration_of(*testing::UnitTest::GetInstance()->current_test_info()).second;
}

std::string list_jobs() {
  const testing::UnitTest& program = *testing::UnitTest::GetInstance();
  std::string lines;
  std::set<std::string> used;
  for (int i = 0; i < program.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *program.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const testing::TestInfo& test = *suite.GetTestInfo(j);
      const auto& [name, job] = declaration_of(test);
      used.insert(name);
      lines += full_name(test) + " " + std::to_string(job.ranks) + " " + job.transports +
               (job.loses_ranks ? " each-rank\n" : " exit-status\n");
    }
  }
  for (const auto& [name, job] : declarations()) {
    if (!used.contains(name)) throw std::logic_error(name + " is declared, but applies to no test");
  }
  return lines;
}

}  // namespace ranks
