#include "training/ranks.hpp"

namespace ferry::training {

// A call's latency grows with the ranks on a node, and again between nodes.
size_t Ranks::large_bytes() const {
  constexpr size_t most = 4 * MiB;
  const bool one_node = communicator_.call(Operation::barrier).shared_memory;
  return one_node ? std::min(32 * KiB * size(), most) : most;
}

void Ranks::abort(const Failure& cause) const {
  communicator_.end(cause);
  const Failure& first = communicator_.context().failure;
  throw Error(first.status, first.text);
}

void Ranks::abort_for_exception() const {
  const Failure cause = current_failure();
  const bool promises_a_usable_comm =
      cause.status == FERRY_ERR_INVALID || cause.status == FERRY_ERR_TRUNCATED;
  abort({promises_a_usable_comm ? FERRY_ERR_SYSTEM : cause.status,
         join("rank ", rank(), " of \"", communicator_.context().name, "\": ", cause.text)});
}

}  // namespace ferry::training
