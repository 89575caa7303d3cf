// Notices ranks on other hosts that have gone silent, as after a cut link or a host's crash, which
// no connection reports for many minutes.
//
// A stopped rank is silent too, and may come back. So silence counts only while the application is
// waiting for that rank. Each rank also connects to the next one in each communicator, so that
// somebody hears at once when a process ends.
#pragma once

#include <set>

#include "health/failures.hpp"

namespace ferry {

class Heartbeats {
 public:
  Heartbeats(Messenger& messenger, Failures& failures);

  void watch_successor(const Context& context);
  // The world ranks whose successor this rank is, or has been.
  const std::set<int>& watchers() const { return watchers_; }
  // Counts that member's silence until the next beat. It may be FERRY_ANY_SOURCE.
  void await(const Context& context, int rank);
  void beat(Duration since_last_beat, bool application_waits);
  void on_ping(Peer& peer);

 private:
  void count_silence(Peer& peer, Duration more);

  Messenger& messenger_;
  Failures& failures_;
  Duration silence_limit_ = forever;
  std::set<int> new_successors_;  // connected at the next beat, when the network is sure to be up
  std::set<int> watchers_;
};

}  // namespace ferry
