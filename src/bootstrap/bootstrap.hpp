// Gives each process its rank, and lets ranks exchange data before any transport exists.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace ferry {

class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::vector<std::string> all_gather(std::string_view mine, Duration timeout) = 0;

  // Runs `step` on every rank, and returns all their results. If it throws on any rank, this throws
  // on all, with the error of the lowest such rank.
  template <typename Step>
  std::vector<std::string> together(Duration timeout, Step step) {
    Failure failure;
    std::string result;
    try {
      result = step();
    } catch (...) {
      failure = current_failure();
    }
    return share_outcome(failure, result, timeout);
  }

 private:
  std::vector<std::string> share_outcome(const Failure& failure, const std::string& result,
                                         Duration timeout);
};

class WorldOfOne final : public Bootstrap {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::vector<std::string> all_gather(std::string_view mine, Duration /*timeout*/) override {
    return {std::string(mine)};
  }
};

}  // namespace ferry
