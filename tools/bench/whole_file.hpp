// Replacing a file so that it is always whole: the old one or the new. Failures are exceptions.
#pragma once

#include <string>

namespace bench {

// Finds out before a long run what would stop replace_file after it. Leaves nothing behind.
void check_replaceable(const std::string& path);
void replace_file(const std::string& path, const std::string& text);

}  // namespace bench
