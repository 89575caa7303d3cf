// Keeps a store out of other users' files, which they could read and rewrite.
#pragma once

#include <sys/stat.h>

#include <filesystem>

namespace ferry::store {

// INVALID, with the owner's name, unless `status` is that of a regular file of this user's.
void require_own_file(const std::filesystem::path& path, const struct stat& status);

// Whether `path` is a symbolic link. INVALID if it, or a link that it leads to, is another user's
// and not root's.
bool is_trusted_link(std::filesystem::path path);

}  // namespace ferry::store
