// The limits that `ulimit` sets, and errors that name them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ferry {

// The soft limit on one of getrlimit's resources; UINT64_MAX if there is none.
uint64_t limit_on(int resource);

// Throws SYSTEM, where the kernel would end the process with SIGXFSZ.
void require_file_size(uint64_t bytes, std::string_view what);
void require_free_descriptors(size_t count, std::string_view what);
// For a library that aborts when it runs short, or fails without saying why: that many descriptors,
// a thread, and 32 MiB of address space.
void require_room_for(std::string_view library, size_t descriptors);

// " (`ulimit -n` allows 20 descriptors)", if a limit is set that can cause that errno; or else "".
std::string limit_behind(int error);

}  // namespace ferry
