#include "collective/names.hpp"

#include "base/error.hpp"
#include "base/parse.hpp"

namespace ferry {
namespace {

std::string letters_of(std::string_view word) {
  std::string letters = normalise(word);
  std::erase_if(letters, [](char c) { return c == '_' || c == '-' || c == ' ' || c == '\t'; });
  return letters;
}

// Finds `word` among the first `count` values of an enum that are `valid`, or lists those.
template <typename Enum, typename Valid>
Enum read_name(std::string_view word, const std::string& what, size_t count,
               const char* (*name)(Enum), Valid valid, std::string names = "") {
  for (size_t i = 0; i < count; ++i) {
    const auto value = static_cast<Enum>(i);
    if (!valid(value)) continue;
    if (is_same_word(word, name(value))) return value;
    names.append(names.empty() ? "" : ", ").append(name(value));
  }
  fail(FERRY_ERR_INVALID, "'", trim(word), "' is not ", what, "; use one of ", names);
}

}  // namespace

bool is_same_word(std::string_view one, std::string_view other) {
  return letters_of(one) == letters_of(other);
}

Operation read_collective(std::string_view word, const char* what, const char* others) {
  const auto is_public = [](Operation operation) { return operation != Operation::split; };
  return read_name(word, what, collective_count, operation_name, is_public, others);
}

Algorithm read_algorithm(std::string_view word) {
  return read_name(word, "an algorithm", algorithm_count, algorithm_name,
                   [](Algorithm) { return true; });
}

Algorithm read_algorithm(std::string_view word, Operation operation) {
  return read_name(word, join("an algorithm for ", operation_name(operation)), algorithm_count,
                   algorithm_name,
                   [&](Algorithm algorithm) { return serves(algorithm, operation); });
}

}  // namespace ferry
