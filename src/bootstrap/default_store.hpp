// The store that every job has. Rank 0 opens its socket at start-up, and the server sleeps until a
// rank connects; so the first use needs nothing of rank 0's application, nor of any other rank.
#pragma once

#include "base/error.hpp"
#include "base/settings.hpp"
#include "bootstrap/roster.hpp"
#include "store/store.hpp"

namespace ferry {

// What a rank needs in order to connect to the default store.
struct StoreInvitation {
  Failure failure;  // why rank 0 could not serve it
  TcpAddress address{"", -1};
  std::string token;
  std::shared_ptr<Store> local;  // in a world of one

  // Connects.
  std::shared_ptr<Store> accept() const;
};

class DefaultStore {
 public:
  // Starts the server on rank 0, and returns the invitation for the other ranks. A job may never
  // use its store, so a failure here fails the start only if FERRY_STORE_HOST caused it.
  std::string serve(const Roster& roster, const Settings& settings);
  // Takes rank 0's invitation. Every rank calls this.
  void hear(const Roster& roster, std::string announcement);

  const StoreInvitation& invitation() const { return invitation_; }

 private:
  std::shared_ptr<TcpServer> server_;
  StoreInvitation invitation_;
};

}  // namespace ferry
