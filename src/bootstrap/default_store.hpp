// The store that every job has. Rank 0 opens its socket at start-up, and the server sleeps until a
// rank connects; so the first use needs nothing of rank 0's application, nor of any other rank.
#pragma once

#include "base/error.hpp"
#include "base/settings.hpp"
#include "bootstrap/roster.hpp"
#include "store/store.hpp"

namespace ferry {

// All that a rank needs to get at it.
struct StoreInvitation {
  Failure failure;  // rank 0's, to serve it
  TcpAddress address{"", -1};
  std::string token;
  std::shared_ptr<Store> local;  // in a world of one

  // Connects.
  std::shared_ptr<Store> accept() const;
};

class DefaultStore {
 public:
  // On rank 0, and gives what the others must hear. A job that may never use its store does not
  // fail for want of one, unless FERRY_STORE_HOST is at fault.
  std::string serve(const Roster& roster, const Settings& settings);
  // On every rank.
  void hear(const Roster& roster, std::string announcement);

  const StoreInvitation& invitation() const { return invitation_; }

 private:
  std::shared_ptr<TcpServer> server_;
  StoreInvitation invitation_;
};

}  // namespace ferry
