// Between ferry_pipe and its client. None of this needs the library's lock or a running Ferry.
#pragma once

#include <memory>

#include "training/pipes/client.hpp"

namespace ferry::api {

ferry_pipe new_pipe_handle(std::unique_ptr<pipes::Client> client);

// Has a pipe to itself for one call. INVALID unless it is open, and no other call is using it.
class PipeInUse {
 public:
  explicit PipeInUse(ferry_pipe pipe);
  ~PipeInUse();
  PipeInUse(const PipeInUse&) = delete;
  PipeInUse& operator=(const PipeInUse&) = delete;

  pipes::Client* operator->() const { return client_.get(); }
  // Ends the handle.
  std::unique_ptr<pipes::Client> take() { return std::move(client_); }

 private:
  ferry_pipe pipe_;
  std::unique_ptr<pipes::Client> client_;
};

}  // namespace ferry::api
