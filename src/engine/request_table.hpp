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
    last_serial = last_serial == UINT32_MAX ? 1 : last_serial + 1;
    request.handle = uint64_t{last_serial} << 32 | static_cast<uint32_t>(request.handle);
    request.kind = kind;
    request.channel = &channel;
    request.failure.status = FERRY_OK;
    request.gates.clear();
    request.sends.clear();
    request.receives.clear();
    request.posted = request.cancellable = false;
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
    if (!request.views.empty()) request.views.release(true);  // it was never posted
    request.kind = Request::Kind::released;
    pool_.give_back(request);
  }

 private:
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
};

}  // namespace ferry
