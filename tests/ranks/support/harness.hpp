// GoogleTest under a launcher: rank 0 prints the usual output, the others only their failures.
#pragma once

#include <gtest/gtest.h>

#include "buffer.hpp"
#include "check.hpp"
#include "collective.hpp"
#include "data.hpp"
#include "process.hpp"

namespace ranks {

// Takes GoogleTest's flags out of the arguments.
void start_harness(int* argc, char** argv);

// Prints "rank R: ok" if this rank passed, since a launcher's exit code cannot be trusted once a
// rank is lost. Prints "rank R: skipped, REASON" if it skipped every test. Returns this rank's exit
// code.
int give_verdict(bool passed);

}  // namespace ranks
