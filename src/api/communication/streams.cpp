#include "api/communication/streams.hpp"

#include <ferry/stream.h>

#include "comm/stream/stream_queue.hpp"

using namespace ferry;
using namespace ferry::api;

void api::queue_on_stream(Communicator& communicator, const CollectiveArguments& arguments,
                          ferry_request* request) {
  if (arguments.reduction.op == custom_op)
    fail(FERRY_ERR_UNSUPPORTED,
         "op is from ferry_op_create, so it runs on the host and cannot be queued");
  Request* posted =
      communicator.stream_queue->queue(communicator.stream, arguments, request != nullptr);
  if (request != nullptr) *request = handle_of(*posted);
}

void api::queue_on_stream(Communicator& communicator, std::span<const ferry_p2p> operations,
                          std::span<const View* const> views, ferry_request* request) {
  Request* posted =
      communicator.stream_queue->queue(communicator.stream, operations, views, request != nullptr);
  if (request != nullptr) *request = handle_of(*posted);
}

ferry_status ferry_comm_create_on_stream(ferry_comm parent, void* cuda_stream, ferry_comm* child) {
  return with_runtime(__func__, [&](Runtime&) {
    required(child, "child") = nullptr;
    Communicator& communicator = communicator_of(parent, "parent");
    communicator.check_usable();
    *child = handle_of(&library.communicators->create_on_stream(communicator, cuda_stream));
  });
}

ferry_status ferry_comm_set_stream(ferry_comm comm, void* cuda_stream) {
  return with_runtime(__func__, [&](Runtime&) {
    Communicator& communicator = communicator_of(comm);
    const StreamQueue* const queue = communicator.stream_queue.get();
    if (queue != nullptr && cuda_stream != communicator.stream &&
        device_of_stream(cuda_stream) != queue->device())
      fail(FERRY_ERR_INVALID, "cuda_stream must be on GPU ", queue->device(),
           ", like the one that comm was made with");
    communicator.stream = cuda_stream;
  });
}
