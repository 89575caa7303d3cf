// Asking after, ending and shrinking communicators.
#include "api/entry.hpp"
#include "comm/stream/stream_queue.hpp"

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_comm_status(ferry_comm comm) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    communicator_of(comm);
    runtime.engine().poll_once();  // may let go of the lock
    communicator_of(comm).check_usable();
  });
}

ferry_status ferry_comm_abort(ferry_comm comm, const char* reason) {
  return with_runtime(__func__, [&](Runtime&) {
    library.communicators->abort(communicator_of(comm), reason != nullptr ? reason : "");
  });
}

ferry_status ferry_comm_shrink(ferry_comm parent, ferry_comm* child) {
  return with_runtime(__func__, [&](Runtime&) {
    required(child, "child") = nullptr;
    Communicators& all = *library.communicators;
    Communicator& communicator = communicator_of(parent, "parent");
    if (communicator.stream_queue) communicator.stream_queue->finish_calls(0s);
    *child = handle_of(all.like(communicator, &all.shrink(communicator)));
  });
}
