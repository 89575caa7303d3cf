// Checks that all ranks were given the same things, and says what differs in the caller's terms.
#pragma once

#include <ferry/params.h>

#include <string>
#include <vector>

#include "training/ranks.hpp"

namespace ferry::training {

// "gradient 2 (\"fc.weight\")", or only the first part if `name` is null or empty.
std::string with_name(const std::string& position, const char* name);

class Agreement {
 public:
  // Only the value is compared. It must be one line.
  void add(std::string subject, std::string value);
  // Their number, and then each one's type and shape.
  void add_tensors(const char* noun, std::span<const ferry_tensor> tensors);

  // Collective. Ends the communicator with MISMATCH at the first value that is not rank 0's.
  void require(const Ranks& ranks) const;

 private:
  struct Fact {
    std::string subject, value;
  };

  std::vector<std::string> values_of_rank_zero(const Ranks& ranks) const;

  std::vector<Fact> facts_;
};

}  // namespace ferry::training
