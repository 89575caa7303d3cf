// Rounds of random operations on a communicator, and on subgroups that come and go.
#pragma once

#include <array>

#include "ledger.hpp"

namespace ranks {

struct Recipe {
  uint64_t seed = 1;
  size_t largest_bytes = 4 * MiB;
  // If a rank may fail, a subgroup is used only once all its members are known to have it.
  bool confirms_groups = false;
};

class Workload {
 public:
  // Takes over `comm`, whose members must all pass the same recipe.
  Workload(ferry_comm comm, const Recipe& recipe, Ledger::Alarm alarm);

  // Starts several operations, then finishes and checks them. False once a call has failed.
  bool run_round();

  uint64_t operations() const { return operations_; }
  // Those that this rank is in, the whole one first.
  std::vector<ferry_comm> groups() const;

 private:
  void start_operation(ferry_comm comm, uint64_t seed);
  void start_collective(ferry_comm comm, Dice& dice);
  void regroup();

  Recipe recipe_;
  Dice dice_;  // the same on every rank
  Ledger ledger_;
  std::array<ferry_comm, 4> groups_{};
  uint64_t operations_ = 0;
};

}  // namespace ranks
