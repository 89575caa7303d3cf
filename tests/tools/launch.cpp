#include "launch.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <stdexcept>

namespace tools_test {
namespace {

std::filesystem::path own_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

std::string quoted(const std::filesystem::path& path) { return "'" + path.string() + "'"; }

std::string read_to_end(FILE* file) {
  std::string text;
  for (int c = 0; (c = std::fgetc(file)) != EOF;) text += static_cast<char>(c);
  return text;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstdout:\n"
                << outcome.out << "stderr:\n"
                << outcome.err;
}

Outcome launch(int ranks, const std::string& command, const std::string& environment) {
  const std::unique_ptr<FILE, int (*)(FILE*)> errors(std::tmpfile(), std::fclose);
  if (!errors) throw std::runtime_error("cannot make a temporary file");

  std::string line = "timeout -k 5 120 ";
  if (ranks != no_launcher) line += "${MPIEXEC:-mpiexec} -n " + std::to_string(ranks);
  line += " env UCX_NET_DEVICES=lo FERRY_TRANSPORT=auto " + environment + " ";
  line += quoted(own_folder().parent_path() / "bin") + "/" + command;
  line += " </dev/null 2>/dev/fd/" + std::to_string(fileno(errors.get()));

  FILE* output = popen(line.c_str(), "r");
  if (!output) throw std::runtime_error("cannot run " + line);
  const std::string out = read_to_end(output);
  const int status = pclose(output);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, out, read_to_end(errors.get())};
}

std::string preloading(const char* library) {
  return "LD_PRELOAD=" + quoted(own_folder() / library);
}

std::string corrupting_environment() { return preloading("corrupt-all-to-all.so"); }

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void expect_failure(const Outcome& outcome, int status, const std::string& reason) {
  EXPECT_EQ(outcome.status, status) << outcome;
  EXPECT_EQ(occurrences(outcome.err, reason), 1U) << reason << '\n' << outcome;
}

void expect_refusal(const Outcome& outcome, int status, const std::string& reason) {
  expect_failure(outcome, status, reason);
  EXPECT_EQ(outcome.out, "");
}

std::vector<Row> parse_csv(const std::string& text) {
  const std::vector<std::string> lines = split(text, '\n');
  const std::vector<std::string> names = split(lines.front(), ',');
  std::vector<Row> rows;
  for (size_t line = 1; line + 1 < lines.size(); ++line) {
    const std::vector<std::string> cells = split(lines[line], ',');
    if (cells.size() != names.size()) throw std::runtime_error("not a row: " + lines[line]);
    Row& row = rows.emplace_back();
    for (size_t i = 0; i < names.size(); ++i) row[names[i]] = cells[i];
  }
  return rows;
}

std::vector<std::string> column(const std::vector<Row>& rows, const std::string& name) {
  std::vector<std::string> cells;
  cells.reserve(rows.size());
  for (const Row& row : rows) cells.push_back(row.at(name));
  return cells;
}

}  // namespace tools_test
