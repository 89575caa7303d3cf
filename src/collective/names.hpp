// Collectives and algorithms as people type them. Each reader throws INVALID, with the valid names.
#pragma once

#include <string>
#include <string_view>

#include "collective/algorithm.hpp"

namespace ferry {

// "All-Reduce ", "allreduce" and "all_reduce" are the same word.
bool is_same_word(std::string_view one, std::string_view other);

// `what` says what the word should have been, and `others` lists valid words that are not
// collectives.
Operation read_collective(std::string_view word, const char* what = "a collective",
                          const char* others = "");
Algorithm read_algorithm(std::string_view word);
Algorithm read_algorithm(std::string_view word, Operation operation);

}  // namespace ferry
