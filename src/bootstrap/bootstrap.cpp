#include "bootstrap/bootstrap.hpp"

namespace ferry {

std::vector<std::string> Bootstrap::share_outcome(const Failure& failure, const std::string& result,
                                                  Duration timeout) {
  std::vector<std::string> all =
      all_gather((failure ? failure.text : result) + static_cast<char>(failure.status), timeout);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    const auto status = static_cast<ferry_status>(all[rank].back());
    all[rank].pop_back();
    if (status != FERRY_OK) fail(status, "rank ", rank, " could not start: ", all[rank]);
  }
  return all;
}

}  // namespace ferry
