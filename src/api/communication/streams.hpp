// The way from a checked call to a stream communicator's queue.
#pragma once

#include "api/entry.hpp"

namespace ferry::api {

void queue_on_stream(Communicator& communicator, const CollectiveArguments& arguments,
                     ferry_request* request);
void queue_on_stream(Communicator& communicator, std::span<const ferry_p2p> operations,
                     std::span<const View* const> views, ferry_request* request);

// For a function that has to wait on the host.
inline void refuse_stream_communicator(const Communicator& communicator) {
  if (!communicator.stream_queue) return;
  fail(FERRY_ERR_UNSUPPORTED,
       "this cannot be queued, but comm is a stream communicator: call it on an ordinary one");
}

}  // namespace ferry::api
