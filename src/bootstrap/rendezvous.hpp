// One round at a store endpoint: the ranks find each other, and get a key prefix of their own.
#pragma once

#include "bootstrap/store_endpoint.hpp"

namespace ferry {

class Rendezvous {
 public:
  // If this rank serves the store, the destructor gives its clients `linger_limit` to leave.
  Rendezvous(StoreEndpoint endpoint, Duration linger_limit)
      : endpoint_(std::move(endpoint)), linger_limit_(linger_limit) {}
  ~Rendezvous();
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;

  // Collective, with a few requests for each rank. A missing rank is TIMEOUT; a duplicate rank or
  // differing sizes are MISMATCH. `returning`: this process has been in a round before, so a job
  // that is still running at the endpoint may be its own last one.
  void meet(const Deadline& deadline, bool returning);

  // The part of the store that belongs to this round.
  const std::shared_ptr<Store>& store() const { return round_; }
  Identity identity() const { return endpoint_.identity; }
  bool serves() const { return server_ != nullptr; }
  // Tells newcomers that the endpoint will soon be free.
  void announce_end() noexcept;

 private:
  StoreEndpoint endpoint_;
  Duration linger_limit_;
  std::shared_ptr<TcpServer> server_;
  std::shared_ptr<Store> queue_;
  std::shared_ptr<Store> round_;
};

// What a rank gets on joining a round: the store, and the round's number.
struct Admission {
  std::shared_ptr<Store> store;
  std::string round;
};

// ---- round_leader.cpp: rank 0's side. Gives the round's number.
std::string receive_ranks(Store& store, const StoreEndpoint& endpoint, TcpServer* server,
                          const Deadline& deadline);
// ---- joining.cpp: the others' side.
Admission join_round(const StoreEndpoint& endpoint, const Deadline& deadline, bool returning);

}  // namespace ferry
