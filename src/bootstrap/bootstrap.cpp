#include "bootstrap/bootstrap.hpp"

#include "bootstrap/packing.hpp"

namespace ferry {

std::vector<std::string> Bootstrap::share_outcome(const Failure& failure, const std::string& result,
                                                  Duration timeout) {
  std::vector<std::string> all = all_gather(pack_outcome(failure, result), timeout);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    try {
      all[rank] = unpack_outcome(std::move(all[rank]));
    } catch (const Error& error) {
      fail(error.status(), "rank ", rank, " could not start: ", error.what());
    }
  }
  return all;
}

}  // namespace ferry
