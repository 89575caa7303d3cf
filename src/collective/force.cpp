// Reads FERRY_ALGORITHM.
#include <algorithm>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "collective/names.hpp"
#include "collective/planner.hpp"

namespace ferry {
namespace {

using Choices = std::array<Algorithm, collective_count>;

void read_choice(std::string_view choice, Choices& choices) {
  if (const size_t equals = choice.find('='); equals != std::string_view::npos) {
    const Operation operation = read_collective(choice.substr(0, equals));
    choices[static_cast<size_t>(operation)] = read_algorithm(choice.substr(equals + 1), operation);
    return;
  }
  const Algorithm algorithm = read_algorithm(choice);
  for (size_t i = 0; i < collective_count; ++i) {
    if (serves(algorithm, static_cast<Operation>(i))) choices[i] = algorithm;
  }
}

}  // namespace

void Tuning::force(std::string_view choices) {
  Choices chosen = forced;
  while (!choices.empty()) {
    const std::string_view choice = choices.substr(0, choices.find(','));
    choices.remove_prefix(std::min(choice.size() + 1, choices.size()));
    try {
      if (!trim(choice).empty()) read_choice(choice, chosen);
    } catch (const Error& error) {
      fail(error.status(), "FERRY_ALGORITHM: ", error.what());
    }
  }
  forced = chosen;
}

}  // namespace ferry
