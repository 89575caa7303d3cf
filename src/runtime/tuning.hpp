// Where the first tuning comes from: the settings, and FERRY_TUNING's file.
#pragma once

#include "bootstrap/roster.hpp"
#include "collective/planner.hpp"

namespace ferry {

// Reads this rank's copy of the file, and notes its digest in `settings` for ranks to compare.
Tuning load_tuning(Settings& settings);

// Once the job's shape is known: fills in the settings that the file gives and no variable does.
void apply_tuning_to_job(const Tuning& tuning, const Roster& roster, Settings& settings);

}  // namespace ferry
