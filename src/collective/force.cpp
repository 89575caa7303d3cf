// Reads FERRY_ALGORITHM.
#include <algorithm>
#include <cctype>
#include <string>

#include "base/error.hpp"
#include "collective/planner.hpp"

namespace ferry {
namespace {

using Choices = std::array<Algorithm, collective_count>;

// "All-Reduce ", "allreduce" and "all_reduce" are the same word.
std::string letters_of(std::string_view word) {
  std::string letters;
  for (const char c : word) {
    if (c == '_' || c == '-' || std::isspace(static_cast<unsigned char>(c)) != 0) continue;
    letters += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return letters;
}

// Finds `word` among the first `count` values of an enum that are `valid`, or lists those.
template <typename Enum, typename Valid>
Enum read(std::string_view word, const std::string& what, size_t count, const char* (*name)(Enum),
          Valid valid) {
  std::string names;
  for (size_t i = 0; i < count; ++i) {
    const auto value = static_cast<Enum>(i);
    if (!valid(value)) continue;
    if (letters_of(word) == letters_of(name(value))) return value;
    names += join(names.empty() ? "" : ", ", name(value));
  }
  fail(FERRY_ERR_INVALID, "FERRY_ALGORITHM: '", word, "' is not ", what, "; use one of ", names);
}

bool serves(Algorithm algorithm, Operation operation) {
  return algorithm == Algorithm::automatic || find_builder(algorithm, operation) != nullptr;
}

void force_everywhere(std::string_view name, Choices& choices) {
  const Algorithm algorithm =
      read(name, "an algorithm", algorithm_count, algorithm_name, [](Algorithm) { return true; });
  for (size_t i = 0; i < collective_count; ++i) {
    if (serves(algorithm, static_cast<Operation>(i))) choices[i] = algorithm;
  }
}

void force_one(std::string_view collective, std::string_view name, Choices& choices) {
  const Operation operation =
      read(collective, "a collective", collective_count, operation_name,
           [](Operation candidate) { return candidate != Operation::split; });
  choices[static_cast<size_t>(operation)] =
      read(name, join("an algorithm for ", operation_name(operation)), algorithm_count,
           algorithm_name, [&](Algorithm candidate) { return serves(candidate, operation); });
}

}  // namespace

void Tuning::force(std::string_view choices) {
  Choices chosen = forced;
  while (!choices.empty()) {
    const std::string_view choice = choices.substr(0, choices.find(','));
    choices.remove_prefix(std::min(choice.size() + 1, choices.size()));
    if (const size_t equals = choice.find('='); equals != std::string_view::npos) {
      force_one(choice.substr(0, equals), choice.substr(equals + 1), chosen);
    } else if (choice.find_first_not_of(" \t\r\n") != std::string_view::npos) {
      force_everywhere(choice, chosen);
    }
  }
  forced = chosen;
}

}  // namespace ferry
