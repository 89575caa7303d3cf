// What a layer needs in order to stand in for another library.
#include <ferry/interop.h>

#include "api/communication/streams.hpp"
#include "api/entry.hpp"
#include "collective/choice.hpp"

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_poll_progress_after(double seconds) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    if (!(seconds >= 0)) fail(FERRY_ERR_INVALID, "seconds is ", seconds, ", but must be 0 or more");
    runtime.engine().poll_hook_after(from_seconds(seconds));
  });
}

ferry_status ferry_set_thread_timeout(double seconds) {
  return with_runtime(__func__, [&](Runtime&) {
    Channel::thread_timeout = seconds != 0 ? checked_timeout(seconds) : 0s;
  });
}

ferry_status ferry_stop_progress_thread(void) {
  return with_runtime(__func__,
                      [](Runtime& runtime) { runtime.engine().progress_thread().stop(); });
}

int ferry_cuda_is_loaded(void) { return cuda_driver_loaded() ? 1 : 0; }

ferry_status ferry_comm_relax(ferry_comm comm, size_t* missing) {
  return posting(__func__, comm, nullptr, [&](Communicator& communicator) {
    refuse_stream_communicator(communicator);
    Context& context = communicator.context();
    if (context.calls.posted > 0) fail(FERRY_ERR_INVALID, "comm has had a collective already");
    const Call call = communicator.call(Operation::broadcast);
    context.leeway = {
        &required(missing, "missing"),
        call.size == 2 || (call.shared_memory && call.size <= limit::flat_node_ranks)};
  });
}
