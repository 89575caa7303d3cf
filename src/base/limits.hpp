// The limits that `ulimit` sets, and errors that name them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ferry {

// The soft limit on one of getrlimit's resources; UINT64_MAX if there is none.
uint64_t limit_on(int resource);

// These throw SYSTEM. Past the first limit the kernel would end the process with SIGXFSZ, and past
// the second, libraries fail in ways that do not name it.
void require_file_size(uint64_t bytes, std::string_view what);
void require_free_descriptors(size_t count, std::string_view what);

// " (`ulimit -n` allows 20 descriptors)", if a limit is set that can cause that errno; or else "".
std::string limit_behind(int error);

}  // namespace ferry
