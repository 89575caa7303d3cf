// The calls of one round: makes each in a random manner, finishes them, and checks their results.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "dice.hpp"

namespace ranks {

// A call that failed together with its communicator.
struct Casualty {
  ferry_comm comm;
  ferry_status status;
  std::string text;
};

class Ledger {
 public:
  // Blocks if it is given NULL.
  using Post = std::function<ferry_status(ferry_request*)>;
  // Owns the buffers, and is given FERRY_OK or FERRY_ERR_TRUNCATED.
  using Check = std::function<void(ferry_status)>;
  using Alarm = std::function<void(const Casualty&)>;

  enum class Blocking { allowed, forbidden };

  Ledger(uint64_t seed, Alarm alarm) : dice_(seed), alarm_(std::move(alarm)) {}

  // For choices that other ranks need not know.
  Dice& dice() { return dice_; }

  void start(ferry_comm comm, Blocking blocking, const Post& post, Check check);
  // For a blocking call without buffers. Returns whether it worked.
  bool note(ferry_comm comm, ferry_status status);
  // After a casualty the buffers are kept, because a peer may still reach them.
  void finish_all();

  bool has_casualty() const { return has_casualty_; }

 private:
  struct Entry {
    ferry_comm comm;
    Check check;
  };

  void dawdle();
  ferry_status finish_one(size_t& index);
  void conclude(const Entry& entry, ferry_status status);

  Dice dice_;
  Alarm alarm_;
  bool has_casualty_ = false;
  std::deque<Entry> entries_;
  std::vector<ferry_request> requests_;
  std::vector<const Entry*> owners_;  // of those requests
};

}  // namespace ranks
