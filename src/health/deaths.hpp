// Notices peers whose process has ended, and decides whose fault an error of the network is.
#pragma once

#include <poll.h>

#include <map>

#include "health/failures.hpp"

namespace ferry {

class Deaths {
 public:
  Deaths(Messenger& messenger, Failures& failures);

  void inspect();
  void on_error(Peer& peer, const NetworkError& error);

 private:
  // One that seems to be this rank's own, unless the peer turns out to have died.
  struct LocalError {
    std::string text;
    Instant time;
  };

  void inspect_processes();
  void blame_this_rank(Peer& peer, const std::string& error);

  Messenger& messenger_;
  Failures& failures_;
  std::vector<pollfd> ends_;                // of the node's processes
  std::map<int, LocalError> local_errors_;  // by the peer's world rank
};

}  // namespace ferry
