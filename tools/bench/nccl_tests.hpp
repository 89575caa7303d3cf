// The command line of NVIDIA's nccl-tests, whose flags mean other things than OSU's.
#pragma once

#include "options.hpp"

namespace bench {

// Such as all_reduce_perf.
bool is_nccl_test(const char* word);
// Throws UsageError.
Options parse_nccl_test(int argc, char** argv);

}  // namespace bench
