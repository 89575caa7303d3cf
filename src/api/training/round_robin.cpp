// Communicators taken in turn.
#include <ferry/round_robin.h>

#include "api/arguments.hpp"
#include "api/entry.hpp"
#include "api/handle_table.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

struct RoundRobin {
  std::vector<ferry_comm> comms;
  size_t turns = 0;
};

using RoundRobins = HandleTable<ferry_round_robin, RoundRobin>;

}  // namespace

ferry_status ferry_round_robin_create(const ferry_comm* comms, size_t n,
                                      ferry_round_robin* round_robin) {
  return with_runtime(__func__, [&](Runtime&) {
    required(round_robin, "round_robin") = nullptr;
    if (n == 0) fail(FERRY_ERR_INVALID, "n is 0, but comms must not be empty");
    check_buffer(comms, checked_bytes(n, sizeof(void*), "n"), "comms");
    const Communicator& first = communicator_of(comms[0], "comms[0]");
    for (size_t i = 1; i < n; ++i) {
      const std::string name = join("comms[", i, "]");
      const Communicator& other = communicator_of(comms[i], name.c_str());
      if (other.rank() == first.rank() && other.size() == first.size()) continue;
      fail(FERRY_ERR_INVALID, "this process is rank ", other.rank(), " of ", other.size(), " in ",
           name, ", but rank ", first.rank(), " of ", first.size(), " in comms[0]");
    }
    *round_robin =
        RoundRobins::instance().add(std::make_unique<RoundRobin>(RoundRobin{{comms, comms + n}}));
  });
}

ferry_comm ferry_round_robin_next(ferry_round_robin round_robin) {
  ferry_comm next = nullptr;
  guarded(__func__, [&] {
    RoundRobin& found = RoundRobins::instance().find(round_robin, "round_robin");
    next = found.comms[found.turns++ % found.comms.size()];
  });
  return next;
}

ferry_status ferry_round_robin_destroy(ferry_round_robin round_robin) {
  return guarded(__func__, [&] {
    if (round_robin != nullptr) RoundRobins::instance().take(round_robin, "round_robin");
  });
}
