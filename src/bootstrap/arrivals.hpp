// The queue through which ranks join a round, which is one start of a job. Earlier rounds may have
// left keys in the same store.
//
// Each rank takes a ticket from a counter and writes its arrival under that number. Rank 0 accepts
// only tickets later than its own. It asks the holders of earlier ones to take a new ticket, which
// weeds out dead processes. Each ticket gets its own answer, so no rank can read a stale one.
#pragma once

#include "base/error.hpp"
#include "bootstrap/store_endpoint.hpp"

namespace ferry {

struct Arrival {
  Identity identity;
  std::string process;  // such as "process 12 on node1"
  JobMarks job;
  std::string badge_name;
  // If not 0, this entry is a request to end the round that holds that ticket.
  int64_t ends_ticket = 0;

  static Arrival of_this_process(const StoreEndpoint& endpoint, int64_t ends_ticket = 0);
  static Arrival decode(const std::string& encoded);
  // Writes the arrival to the store, and returns its ticket.
  int64_t file(Store& store, const Deadline& deadline) const;
};

namespace queue {

inline constexpr const char* tickets_key = "tickets";
// The last ticket that has been answered.
inline constexpr const char* served_key = "served";
// Used only where rank 0 serves the store. The key exists once the round has failed; a round that
// succeeds closes the store to newcomers instead.
inline constexpr const char* over_key = "over";
// An answer is a packed outcome: a failure, the round's number, or this.
inline constexpr const char* come_again = "again";

inline std::string arrival_key(int64_t ticket) { return join("arrival/", ticket); }
inline std::string answer_key(int64_t ticket) { return join("answer/", ticket); }

// For requests that wait for no other rank, and must be made even when the deadline has passed.
inline Deadline promptly() { return Deadline(30s); }

// Waits for one slice of a longer wait. A slow store makes it return false, and not throw.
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
