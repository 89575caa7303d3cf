// Reads a tuning file's text, as docs/tuning.md defines it. What version 1 accepts, and what that
// means, must never change.
#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "collective/names.hpp"
#include "collective/rules.hpp"

namespace ferry {
namespace {

using Range = TuningRules::Range;
using Text = std::string_view;

constexpr size_t newest_version = 1;
constexpr std::array<Text, 3> transport_names = {"auto", "ucx", "mpi"};  // by TransportChoice

template <typename... Parts>
[[noreturn]] void refuse_line(const Parts&... parts) {
  fail(FERRY_ERR_INVALID, join(parts...));
}

std::string excerpt(Text text) {
  constexpr size_t longest = 60;
  return join("'", text.substr(0, longest), text.size() > longest ? "...'" : "'");
}

// Takes a line off `text`. It may end in LF, CRLF or CR.
Text take_line(Text& text) {
  const Text line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

// Files that were joined have a byte-order mark on a later line too.
std::string statement_of(Text line) {
  std::string statement(line.substr(0, line.find('#')));
  for (const Text invisible : {Text("\xef\xbb\xbf"), Text("\xc2\xa0")}) {  // also no-break space
    for (size_t at = 0; (at = statement.find(invisible, at)) != Text::npos;) {
      std::fill_n(&statement[at], invisible.size(), ' ');
    }
  }
  return normalise(statement);
}

struct Assignment {
  Text name, value;
};

Assignment split_assignment(Text text, const char* example) {
  const size_t equals = text.find('=');
  if (equals == Text::npos) refuse_line(excerpt(trim(text)), " has no '=', as in '", example, "'");
  return {trim(text.substr(0, equals)), trim(text.substr(equals + 1))};
}

std::optional<size_t> parse_positive(Text text) {
  size_t number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || rest != text.data() + text.size() || number == 0) return std::nullopt;
  return number;
}

// "A", "A..B", "A.." or "..B".
Range read_range(Text text, std::optional<size_t> (*parse)(Text), const char* forms) {
  const size_t dots = text.find("..");
  const Text low = trim(text.substr(0, dots));
  const Text high = dots != Text::npos ? trim(text.substr(dots + 2)) : low;
  const std::optional<size_t> first = low.empty() ? Range{}.first : parse(low);
  const std::optional<size_t> last = high.empty() ? Range{}.last : parse(high);
  if (!first || !last || (low.empty() && high.empty()))
    refuse_line(excerpt(text), " is not ", forms);
  if (*first > *last) refuse_line("the range ", excerpt(text), " ends before it starts");
  return {*first, *last};
}

Range read_counts(Text text) {
  if (text == "any") return {};
  return read_range(text, parse_positive,
                    "a count such as 8, a range such as 4..16 or 2.., or any");
}

std::optional<TransportChoice> read_transport(Text text) {
  if (text == "any") return std::nullopt;
  const auto* found = std::find(transport_names.begin(), transport_names.end(), text);
  if (found == transport_names.end()) {
    refuse_line(excerpt(text), " is not a transport; use one of auto, ucx, mpi, any");
  }
  return static_cast<TransportChoice>(found - transport_names.begin());
}

TuningRules::Section read_heading(Text heading) {
  if (!heading.ends_with(']')) refuse_line(excerpt(heading), " does not end in ']'");
  TuningRules::Section section;
  std::vector<Text> named;
  Text facts = heading.substr(1, heading.size() - 2);
  do {
    const Text fact = facts.substr(0, facts.find(','));
    facts.remove_prefix(std::min(fact.size() + 1, facts.size()));
    const auto [name, value] = split_assignment(fact, "[ranks = 8, nodes = 1]");
    if (std::count(named.begin(), named.end(), name) > 0) refuse_line(name, " is given twice");
    named.push_back(name);
    if (name == "ranks") {
      section.ranks = read_counts(value);
    } else if (name == "nodes") {
      section.nodes = read_counts(value);
    } else if (name == "transport") {
      section.transport = read_transport(value);
    } else {
      refuse_line(excerpt(name), " is not a fact of a job; use ranks, nodes or transport");
    }
  } while (!trim(facts).empty());
  return section;
}

TuningRules::Rule read_rule(const Assignment& line) {
  // No collective's name has a digit or a dot. A dash before a size is not a part of the name.
  Text name = line.name.substr(0, line.name.find_first_of("0123456789."));
  name = name.substr(0, name.find_last_not_of(" \t-") + 1);
  const Text sizes = trim(line.name.substr(name.size()));
  const Operation operation = read_collective(
      name.empty() ? line.name : name, "a threshold or a collective", "segment_size, eager_limit");
  if (!sizes.empty() && !has_shared_size(operation)) {
    refuse_line(operation_name(operation), " has no size that all ranks know; leave out ",
                excerpt(sizes));
  }
  const Range bytes = sizes.empty() ? Range{}
                                    : read_range(sizes, parse_size,
                                                 "a range of sizes such as 4K..1M, ..64K or 1M..");
  return {operation, bytes, read_algorithm(line.value, operation)};
}

void read_entry(const Assignment& line, TuningRules::Section& section) {
  if (is_same_word(line.name, "segment_size")) {
    section.segment_bytes = parse_segment_size(line.value);
    if (!section.segment_bytes) refuse_line(excerpt(line.value), " is not a size from 256 to 1G");
  } else if (is_same_word(line.name, "eager_limit")) {
    section.eager_limit = parse_size(line.value);
    if (!section.eager_limit) refuse_line(excerpt(line.value), " is not a size such as 64K");
  } else {
    section.rules.push_back(read_rule(line));
  }
}

void check_version(Text text) {
  const std::optional<size_t> version = parse_positive(text);
  if (!version) refuse_line(excerpt(text), " is not a version such as 1");
  if (*version > newest_version) {
    refuse_line("version ", *version, " is newer than this Ferry, which reads up to version ",
                newest_version, "; upgrade Ferry, or run ferry-bench tune again");
  }
}

class RulesReader {
 public:
  void read(Text statement) {
    if (is_same_word(statement.substr(0, statement.find('=')), "version")) {
      check_version(split_assignment(statement, "version = 1").value);
      place_ = Place::after_version;
    } else if (place_ == Place::start) {
      refuse_line("a tuning file starts with 'version = 1', not ", excerpt(statement));
    } else if (statement.starts_with('[')) {
      rules.sections.push_back(read_heading(statement));
      place_ = Place::in_section;
    } else if (place_ == Place::in_section) {
      read_entry(split_assignment(statement, "all_reduce 4K..1M = ring"), rules.sections.back());
    } else {
      refuse_line(excerpt(statement), " needs a heading above it, such as [ranks = 8, nodes = 1]");
    }
  }
  bool has_version() const { return place_ != Place::start; }

  TuningRules rules;

 private:
  enum class Place : uint8_t { start, after_version, in_section } place_ = Place::start;
};

}  // namespace

TuningRules TuningRules::read(Text text, const std::string& origin) {
  RulesReader reader;
  for (size_t number = 1; !text.empty(); ++number) {
    try {
      const Text line = take_line(text);
      if (line.find('\0') != Text::npos) refuse_line("this is UTF-16 or binary; save it as UTF-8");
      if (const std::string statement = statement_of(line); !statement.empty())
        reader.read(statement);
    } catch (const Error& error) {
      fail(error.status(), origin, ", line ", number, ": ", error.what());
    }
  }
  if (!reader.has_version()) fail(FERRY_ERR_INVALID, origin, " has no line 'version = 1'");
  return std::move(reader.rules);
}

std::string section_heading(const JobShape& shape) {
  return join("[ranks = ", shape.ranks, ", nodes = ", shape.nodes,
              ", transport = ", transport_names[static_cast<size_t>(shape.transport)], "]");
}

}  // namespace ferry
