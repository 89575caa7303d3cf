#pragma once

#include "store/connection_pool.hpp"
#include "store/store.hpp"

namespace ferry::store {

// The client. A call that need not wait is one write and one read.
class TcpStore final : public Store {
 public:
  TcpStore(const TcpAddress& address, const std::string& token, const Deadline& deadline,
           const Badge& badge = {})
      : pool_(address, {token, badge}, deadline), longest_wait_(token.empty() ? 10s : 1h) {}

  std::string name() const override { return pool_.name(); }

  void set(std::string_view key, std::string_view value, const Deadline& deadline) override;
  void append(std::string_view key, std::string_view value, const Deadline& deadline) override;
  int64_t add(std::string_view key, int64_t amount, const Deadline& deadline) override;
  std::string compare_set(std::string_view key, std::string_view expected, std::string_view desired,
                          const Deadline& deadline) override;
  bool erase(std::string_view key, const Deadline& deadline) override;
  void multi_set(Keys keys, Values values, const Deadline& deadline) override;
  std::optional<std::string> find(std::string_view key, const Deadline& deadline) override;
  bool check(Keys keys, const Deadline& deadline) override;
  size_t num_keys(const Deadline& deadline) override;
  bool await(Keys keys, const Deadline& deadline) override;
  std::vector<std::string> multi_get(Keys keys, const Deadline& deadline) override;

  // Workers are counted in the same key as PyTorch uses.
  void join_workers(const Deadline& deadline);
  void wait_for_workers(int workers, const Deadline& deadline);

  // So that a server in this process can tell when the others have left.
  void close_idle_connections() { pool_.close_idle(); }

 private:
  class RoundTrip;

  template <typename Body, typename Explain>
  auto round_trip(const Deadline& deadline, Body body, Explain explain);
  template <typename Body>
  auto round_trip(const Deadline& deadline, Body body);

  int64_t add_workers(int64_t arriving, const Deadline& deadline);
  bool await_batch(Keys keys, const Deadline& deadline);

  ConnectionPool pool_;
  const Duration longest_wait_;  // between checks; a server with a token is Ferry's, and needs none
};

}  // namespace ferry::store
