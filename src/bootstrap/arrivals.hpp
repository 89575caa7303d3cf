// The queue through which ranks join a round, in a store that earlier rounds may have used.
//
// Everyone draws a ticket and files an arrival under it. Rank 0 believes only the tickets after its
// own, and asks the holders of earlier ones to come again, which the dead do not. Each ticket gets
// its own answer, so nothing that an earlier round has left can be taken for news.
#pragma once

#include "base/error.hpp"
#include "bootstrap/store_endpoint.hpp"

namespace ferry {

struct Arrival {
  Identity identity;
  std::string process;  // such as "process 12 on node1"
  JobMarks job;
  std::string badge_name;
  // If not 0, this is no arrival: it asks the round that holds this ticket to end.
  int64_t ends_ticket = 0;

  static Arrival of_this_process(const StoreEndpoint& endpoint, int64_t ends_ticket = 0);
  static Arrival decode(const std::string& encoded);
  // Gives its ticket.
  int64_t file(Store& store, const Deadline& deadline) const;
};

namespace queue {

inline constexpr const char* tickets_key = "tickets";
// The last ticket that has been answered.
inline constexpr const char* served_key = "served";
// Only where rank 0 serves the store: exists once the round has failed. One that succeeds seals the
// store.
inline constexpr const char* over_key = "over";
// An answer is a packed outcome: a failure, the round's number, or this.
inline constexpr const char* come_again = "again";

inline std::string arrival_key(int64_t ticket) { return join("arrival/", ticket); }
inline std::string answer_key(int64_t ticket) { return join("answer/", ticket); }

// For requests that wait for no other rank, and must be made even when the deadline has passed.
inline Deadline promptly() { return Deadline(30s); }

// One slice of a longer wait, which a store that is slow for a moment must not end.
inline bool await_briefly(Store& store, const std::string& key, Duration slice) {
  try {
    return store.await({&key, 1}, Deadline(slice));
  } catch (const Error& error) {
    if (error.status() != FERRY_ERR_TIMEOUT) throw;
    return false;
  }
}

}  // namespace queue

// "rank 2 has not arrived", for those that are false.
std::string name_absentees(const std::vector<bool>& present, std::string_view what_they_have_not);

}  // namespace ferry
