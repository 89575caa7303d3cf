// What a whole run's results add up to.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure.hpp"

namespace bench {

struct RatioSummary {
  double geometric_mean;
  const Result* worst;
  size_t cells;
};

struct Verdict {
  std::optional<RatioSummary> ratios;
  std::vector<std::string> failures;  // wrong results and missed gates
};

Verdict judge(const std::vector<Result>& results, const Options& options);

}  // namespace bench
