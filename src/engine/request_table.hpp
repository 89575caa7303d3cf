// This rank's requests, and the handles by which the application knows them.
#pragma once

#include "engine/channel.hpp"

namespace ferry {

class RequestTable {
 public:
  static constexpr size_t limit = 1 << 20;

  [[gnu::always_inline]] Request& open(Channel& channel, Request::Kind kind) {
    Request& request = pool_.take();
    if (request.handle == 0) [[unlikely]]
      enter(request);
    request.handle = new_handle(static_cast<uint32_t>(request.handle));
    request.kind = kind;
    request.channel = &channel;
    request.failure.status = FERRY_OK;
    request.sends.clear();
    request.receives.clear();
    request.posted = request.cancellable = request.plain = false;
    channel.requests.push_back(request);
    if (!channel.Linked<WithRequests>::linked()) channels_.push_back(channel);
    return request;
  }

  // Those that have requests.
  List<Channel, WithRequests>& channels() {
    for (Channel& channel : channels_) {
      if (channel.requests.empty()) channel.Linked<WithRequests>::unlink();
    }
    return channels_;
  }

  // Null unless that is the handle of a request that has not been released.
  Request* find(uint64_t handle) const {
    const auto place = static_cast<uint32_t>(handle);
    Request* found = place < places_.size() ? places_[place] : nullptr;
    return found && found->handle == handle && found->kind != Request::Kind::released ? found
                                                                                      : nullptr;
  }

  // It must have nothing open.
  [[gnu::always_inline]] void discard(Request& request) {
    if (request.Linked<Unfinished>::linked()) request.Linked<Unfinished>::unlink();
    if (request.Linked<>::linked()) request.Linked<>::unlink();
    if (!request.plain && !request.views.empty())
      request.views.release(true);  // it was never posted
    request.kind = Request::Kind::released;
    pool_.give_back(request);
  }

  // A send or receive that is over as it is posted needs no Request, but only a handle: a receipt.
  // `attempt` returns whether it is over. Gives 0 if it is not, or there is no room for a receipt.
  template <typename Attempt>
  [[gnu::always_inline]] uint64_t receipt_for(bool receive, Attempt attempt) {
    if (free_receipts_.empty() && !add_receipt()) return 0;
    if (!attempt()) return 0;
    const uint32_t place = free_receipts_.back();
    free_receipts_.pop_back();
    return receipts_[place] = new_handle(place | receipt_bit | (receive ? receive_bit : 0));
  }
  bool is_receipt(uint64_t handle) const {
    const size_t place = handle % limit;
    return (handle & receipt_bit) != 0 && place < receipts_.size() && receipts_[place] == handle;
  }
  static bool is_of_a_receive(uint64_t receipt) { return (receipt & receive_bit) != 0; }
  // False unless it is one.
  bool release_receipt(uint64_t handle) {
    if (!is_receipt(handle)) return false;
    receipts_[handle % limit] = 0;
    free_receipts_.push_back(handle % limit);
    return true;
  }

 private:
  static constexpr uint32_t receipt_bit = 1U << 31;
  static constexpr uint32_t receive_bit = 1U << 30;

  // A serial number above the place makes a stale handle invalid.
  static uint64_t new_handle(uint32_t place) {
    last_serial = last_serial == UINT32_MAX ? 1 : last_serial + 1;
    return uint64_t{last_serial} << 32 | place;
  }

  [[gnu::noinline]] bool add_receipt() {
    if (receipts_.size() == limit) return false;
    receipts_.push_back(0);
    free_receipts_.reserve(receipts_.capacity());
    free_receipts_.push_back(static_cast<uint32_t>(receipts_.size() - 1));
    return true;
  }

  [[gnu::noinline]] void enter(Request& request) {
    if (places_.size() == limit) {
      pool_.give_back(request);
      fail(FERRY_ERR_UNSUPPORTED, "a rank can have at most ", limit,
           " requests at once: wait for some first");
    }
    request.handle = places_.size();
    places_.push_back(&request);
  }

  // Never 0. It runs on from one table to the next, so that an earlier one's handles stay invalid.
  static inline uint32_t last_serial = 0;

  List<Channel, WithRequests> channels_;
  Pool<Request> pool_;
  std::vector<Request*> places_;
  std::vector<uint64_t> receipts_;
  std::vector<uint32_t> free_receipts_;
};

}  // namespace ferry
