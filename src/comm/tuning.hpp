// Where a communicator's tuning comes from: the settings, FERRY_TUNING's file, or the program.
#pragma once

#include "comm/communicator.hpp"

namespace ferry {

// Reads this rank's copy of the file, and notes its digest in `settings` for ranks to compare.
Tuning load_tuning(Settings& settings);

// Once the job's shape is known: fills in the settings that the file gives and no variable does.
void apply_tuning_to_job(const Tuning& tuning, const Roster& roster, Settings& settings);

// Collective: a barrier that fails with MISMATCH unless all ranks pass equal rules.
void replace_rules(Communicator& communicator, std::shared_ptr<const TuningRules> rules);

}  // namespace ferry
