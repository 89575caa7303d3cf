// Checks that blame their caller's line. Functions compile far faster than GoogleTest's macros.
#pragma once

#include <ferry.h>

#include <string>

namespace ranks {

struct Where {
  Where(const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE())
      : file(in_file), line(at_line) {}
  const char* file;
  int line;
};

void report_failure(const std::string& text, Where where = {});

bool expect_ok(ferry_status status, Where where = {});

// Patterns are POSIX extended regular expressions, found anywhere in the text.
bool matches(const std::string& text, const std::string& pattern);
void expect_text(const std::string& text, const std::string& pattern, Where where = {});

// The pattern is for ferry_last_error().
void expect_error(ferry_status status, ferry_status expected, const std::string& pattern = ".",
                  Where where = {});
void expect_invalid(ferry_status status, const std::string& parameter, Where where = {});

void expect_message(const ferry_message& got, int source, int tag, size_t count,
                    ferry_status status = FERRY_OK, Where where = {});

}  // namespace ranks
