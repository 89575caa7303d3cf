// Small string helpers, and output whose lines a launcher cannot interleave.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bench {

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Lower case without spaces, '_' or '-', so that "All-To-All" and "alltoall" compare equal.
std::string simplified(std::string_view name);

// Each is one write: MPICH leaves the standard streams unbuffered.
void write_text(int descriptor, std::string_view text);
void print_line(const std::string& line);
void print_note(const std::string& line);  // on stderr, after the program's name

}  // namespace bench
