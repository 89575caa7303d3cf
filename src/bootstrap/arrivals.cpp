#include "bootstrap/arrivals.hpp"

#include <unistd.h>

#include <algorithm>

#include "bootstrap/host.hpp"
#include "bootstrap/packing.hpp"

#include "base/rank_names.hpp"

namespace ferry {

Arrival Arrival::of_this_process(const StoreEndpoint& endpoint, int64_t ends_ticket) {
  return {endpoint.identity, join("process ", getpid(), " on ", host_name()),
          JobMarks::of_this_process(endpoint.identity), endpoint.badge.name(), ends_ticket};
}

Arrival Arrival::decode(const std::string& encoded) {
  const std::vector<std::string> parts = unpack_strings(encoded, 7);
  const auto identity = read_as<Identity>(bytes_of_text(parts[0]));
  if (identity.rank < 0 || identity.rank >= identity.size) {
    fail(FERRY_ERR_MISMATCH, parts[1], " claims to be rank ", identity.rank, " of ", identity.size);
  }
  return {identity,
          parts[1],
          {parts[3], parts[4], parts[5]},
          parts[6],
          read_as<int64_t>(bytes_of_text(parts[2]))};
}

int64_t Arrival::file(Store& store, const Deadline& deadline) const {
  const std::string encoded = pack_strings({std::string(as_text(bytes_of(identity))), process,
                                            std::string(as_text(bytes_of(ends_ticket))), job.launch,
                                            job.task_set, job.allocation, badge_name});
  const int64_t ticket = store.add(queue::tickets_key, 1, deadline);
  store.set(queue::arrival_key(ticket), encoded, deadline);
  return ticket;
}

std::string name_absentees(const std::vector<bool>& present, std::string_view what_they_have_not) {
  std::vector<int> absent;
  for (size_t rank = 0; rank < present.size(); ++rank) {
    if (!present[rank]) absent.push_back(static_cast<int>(rank));
  }
  return name_absentees(absent, what_they_have_not);
}

}  // namespace ferry
