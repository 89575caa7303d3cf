// All that deals with failure, joined to the message layer. Every call needs the library's lock.
#pragma once

#include "health/deaths.hpp"
#include "health/heartbeats.hpp"
#include "health/queries.hpp"
#include "health/shrinks.hpp"

namespace ferry {

class Health final : Messenger::Observer {
 public:
  Health(Messenger& messenger, Application& application)
      : failures(messenger),
        deaths(messenger, failures),
        heartbeats(messenger, failures),
        mismatches(messenger, failures),
        departures(messenger, failures),
        queries(messenger, application, failures, mismatches, departures),
        shrinks(messenger, failures),
        messenger_(messenger) {
    messenger.observer = this;
  }
  Health(const Health&) = delete;
  Health& operator=(const Health&) = delete;

  Failures failures;
  Deaths deaths;
  Heartbeats heartbeats;
  Mismatches mismatches;
  Departures departures;
  Queries queries;
  Shrinks shrinks;

  // Messages for a context are kept from when it opens, and judged once it has its members.
  void set_members(Context& context, int rank, std::vector<Member> members);
  // It must have no open transfer.
  void close(Context& context);
  // Looks for dead ranks, and for messages that no call will ever take.
  void inspect() {
    deaths.inspect();
    mismatches.inspect();
  }
  // Keeps this rank's exit from failing communicators on which it has done its part.
  void announce_leaving();

 private:
  void on_control(Peer& peer, const Envelope& envelope, Bytes payload) override;
  void on_mismatch(const Receive& receive, const Envelope& message) override {
    mismatches.on_mismatch(receive, message);
  }
  void on_error(Peer& peer, const NetworkError& error) override { deaths.on_error(peer, error); }
  void on_death(Peer& peer) override { failures.health_of(peer).has_died = true; }

  Messenger& messenger_;
};

}  // namespace ferry
