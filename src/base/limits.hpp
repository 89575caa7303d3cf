// The limits that `ulimit` sets, and errors that name them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ferry {

// The soft limit on one of getrlimit's resources; UINT64_MAX if there is none.
uint64_t limit_on(int resource);

// Throws SYSTEM if a file of this size would make the kernel end the process with SIGXFSZ.
void require_file_size(uint64_t bytes, std::string_view what);
void require_free_descriptors(size_t count, std::string_view what);
// Throws unless the limits leave room for that many descriptors, a thread and 32 MiB of address
// space. Call it before a library that aborts, or fails without a reason, when it runs short.
void require_room_for(std::string_view library, size_t descriptors);

// " (`ulimit -n` allows 20 descriptors)", if a limit is set that can cause that errno; or else "".
std::string limit_behind(int error);

}  // namespace ferry
