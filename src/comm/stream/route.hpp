// A way to move a stream communicator's bytes. Every call has device work, which is all queued at
// once, and a part for the host, which the communicator's server does later.
#pragma once

#include "comm/communicator.hpp"
#include "comm/stream/workspace.hpp"
#include "gpu/borrowed_stream.hpp"

namespace ferry {

class StreamRoute {
 public:
  virtual ~StreamRoute() = default;

  virtual ferry_path path() const = 0;
  // Whether the host's part is done once, as soon as the call is queued. Otherwise it is done each
  // time that the stream asks for it.
  virtual bool is_served_at_once() const = 0;
  // Before the server can see the call.
  virtual void prepare(StreamCall& call, Workspace& workspace) = 0;
  // Without the library's lock.
  virtual void queue(StreamCall& call, Workspace& workspace) = 0;
  // On the server's thread, with the lock.
  virtual void serve(StreamCall& call, Workspace& workspace) = 0;

  // These are for any thread.
  virtual void check_health() const {}
  virtual void abort() {}
  virtual void close() {}
  virtual void forget() {}  // what a device reset has destroyed
};

// For a receive whose message has another tag, type or count than it was queued for.
[[noreturn]] inline void refuse_unequal_message(const Communicator& communicator,
                                                const ferry_p2p& receive, int tag, size_t count,
                                                ferry_dtype dtype) {
  fail(FERRY_ERR_MISMATCH, "rank ", receive.peer, " sent ", count, " ", dtype_name(dtype),
       " with tag ", tag, ", rank ", communicator.rank(), " queued a receive of ", receive.count,
       " ", dtype_name(receive.dtype), " with tag ", receive.tag);
}

}  // namespace ferry
