#pragma once

#include <stop_token>

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/launcher.hpp"

namespace ferry {

// Exchanges through a store of its own. Each rank writes one key and rank 0 joins them into a
// table, so an exchange costs the store a few requests for each rank.
class StoreBootstrap final : public Bootstrap {
 public:
  // `step` completes "rank 2 has not ...".
  StoreBootstrap(std::shared_ptr<Store> store, Identity identity, std::string step,
                 std::stop_token stop = {})
      : store_(std::move(store)),
        identity_(identity),
        step_(std::move(step)),
        stop_(std::move(stop)) {}

  int rank() const override { return identity_.rank; }
  int size() const override { return identity_.size; }
  std::vector<std::string> all_gather(std::string_view mine, Duration timeout) override;

  // Collective, unless an exchange has failed. Removes the keys; rank 0 returns when the others
  // need the store no longer, or after a bound.
  void leave() noexcept;

 private:
  std::string collect(const std::string& folder, Duration timeout);
  void publish(const std::string& key, std::string_view table);
  std::string fetch(const std::string& key, Duration timeout);

  std::shared_ptr<Store> store_;
  Identity identity_;
  std::string step_;
  std::stop_token stop_;
  int exchanges_ = 0;
  bool all_present_ = true;
  std::vector<std::string> written_;
};

}  // namespace ferry
