// The simulator's verdicts, as GoogleTest's.
#pragma once

#include <gtest/gtest.h>

#include "simulator.hpp"

namespace ferry::simulator {

// Fails the test at the first scenario that is not sound, and says which it was.
inline Report prove(const Scenario& scenario) {
  try {
    return simulate(scenario);
  } catch (const Violation& violation) {
    throw Violation(join(describe(scenario), ": ", violation.what()));
  }
}

inline std::vector<Operation> collectives() {
  std::vector<Operation> operations;
  for (size_t i = 0; i < collective_count; ++i) operations.push_back(static_cast<Operation>(i));
  return operations;
}

}  // namespace ferry::simulator
