// Runs the built programs as a user would, and reads what they print.
#pragma once

#include <map>
#include <ostream>
#include <string>
#include <vector>

namespace tools_test {

struct Outcome {
  int status;
  std::string out, err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

inline constexpr int no_launcher = 0;

// command starts with a program of ../bin; environment is NAME=VALUE words for the ranks.
Outcome launch(int ranks, const std::string& command, const std::string& environment = "");

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool can_preload = false;  // the sanitizer's runtime must be loaded first
#else
inline constexpr bool can_preload = true;
#endif

// For a library of this folder.
std::string preloading(const char* library);
// Makes the last element of every all_to_all's output wrong on the last rank.
std::string corrupting_environment();

std::vector<std::string> split(const std::string& text, char separator);
size_t occurrences(const std::string& text, const std::string& part);

// The reason must be given once.
void expect_failure(const Outcome& outcome, int status, const std::string& reason);
// The same, before any output.
void expect_refusal(const Outcome& outcome, int status, const std::string& reason);

using Row = std::map<std::string, std::string>;

// Throws if a line has more or fewer cells than the header.
std::vector<Row> parse_csv(const std::string& text);
std::vector<std::string> column(const std::vector<Row>& rows, const std::string& name);

}  // namespace tools_test
