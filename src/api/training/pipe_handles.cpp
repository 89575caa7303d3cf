#include "api/training/pipe_handles.hpp"

#include "api/own_handles.hpp"

namespace ferry::api {
namespace {

// A client is null while a call has it.
using OpenPipes = OwnHandles<ferry_pipe, std::unique_ptr<pipes::Client>, 0x919e'0000'0001>;

}  // namespace

ferry_pipe new_pipe_handle(std::unique_ptr<pipes::Client> client) {
  return OpenPipes::instance().add(std::move(client));
}

PipeInUse::PipeInUse(ferry_pipe pipe)
    : pipe_(pipe), client_(OpenPipes::instance().with(pipe, "pipe", "pipe", [](auto& client) {
        return std::move(client);
      })) {
  if (!client_) fail(FERRY_ERR_INVALID, "pipe is in use by another call");
}

PipeInUse::~PipeInUse() { OpenPipes::instance().put_back(pipe_, std::move(client_)); }

}  // namespace ferry::api
