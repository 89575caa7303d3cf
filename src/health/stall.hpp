// What a waiting thread is stuck on.
#pragma once

#include "base/rank_names.hpp"
#include "message/context.hpp"

namespace ferry {

// A message that only the other rank's application can move on.
struct Need {
  Context* context;
  int rank;
  const char* verb;
  int tag;
  bool sending = false;
  size_t alternative = 0;
};

struct Stall {
  std::string title;
  std::vector<int> ranks;  // those that this rank itself waits for
  bool collective = false;
  // The wait ends once all the needs of any one alternative are met.
  std::vector<Need> needs{};
  size_t alternatives = 1;

  // "rank 2, rank 5 to rank 9"
  std::string awaited() const {
    return ranks.empty() ? "earlier work on the CUDA stream" : name_ranks(ranks);
  }
};

inline std::string transfer_title(const char* verb, const Context& context, int tag) {
  return join(verb, " with ", name_tag(tag), " on \"", context.name, "\"");
}

}  // namespace ferry
