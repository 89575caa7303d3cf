#include "check.hpp"

#include <regex.h>

#include <stdexcept>

namespace ranks {
namespace {

std::string outcome(ferry_status status) {
  const std::string name = ferry_status_name(status);
  return status == FERRY_OK ? name : name + " (" + ferry_last_error() + ")";
}

std::string describe(int source, int tag, size_t count, ferry_status status) {
  return "source " + std::to_string(source) + ", tag " + std::to_string(tag) + ", count " +
         std::to_string(count) + ", " + ferry_status_name(status);
}

}  // namespace

bool expect_ok(ferry_status status, Where where) {
  if (status != FERRY_OK) report_failure("got " + outcome(status), where);
  return status == FERRY_OK;
}

bool matches(const std::string& text, const std::string& pattern) {
  regex_t expression;
  if (regcomp(&expression, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    throw std::invalid_argument("bad pattern " + pattern);
  }
  const bool found = regexec(&expression, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&expression);
  return found;
}

void expect_text(const std::string& text, const std::string& pattern, Where where) {
  if (!matches(text, pattern)) report_failure("/" + pattern + "/ is not in: " + text, where);
}

void expect_error(ferry_status status, ferry_status expected, const std::string& pattern,
                  Where where) {
  if (status == expected) return expect_text(ferry_last_error(), pattern, where);
  report_failure("got " + outcome(status) + ", not " + ferry_status_name(expected), where);
}

void expect_invalid(ferry_status status, const std::string& parameter, Where where) {
  expect_error(status, FERRY_ERR_INVALID, "\\b(" + parameter + ")\\b", where);
}

void expect_message(const ferry_message& got, int source, int tag, size_t count,
                    ferry_status status, Where where) {
  if (got.source == source && got.tag == tag && got.count == count && got.status == status) return;
  report_failure("got " + describe(got.source, got.tag, got.count, got.status) + "; expected " +
                     describe(source, tag, count, status),
                 where);
}

}  // namespace ranks
