#include "api/pipe_handles.hpp"

#include <pthread.h>

#include <mutex>
#include <unordered_map>

#include "base/error.hpp"

namespace ferry::api {
namespace {

// A handle is a number that is never reused. Its client is null while a call has it.
struct OpenPipes {
  std::mutex mutex;
  std::unordered_map<uintptr_t, std::unique_ptr<pipes::Client>> clients;
  uintptr_t next = 0x919e'0000'0001;
  uintptr_t first_own = next;  // earlier ones came through a fork, without their threads
};

// Never destroyed: at exit, other threads may still be using their pipes.
OpenPipes& open_pipes() {
  static OpenPipes* const all = [] {
    auto* const made = new OpenPipes;
    pthread_atfork([] { open_pipes().mutex.lock(); }, [] { open_pipes().mutex.unlock(); },
                   [] {
                     open_pipes().first_own = open_pipes().next;
                     open_pipes().mutex.unlock();
                   });
    return made;
  }();
  return *all;
}

}  // namespace

ferry_pipe new_pipe_handle(std::unique_ptr<pipes::Client> client) {
  OpenPipes& all = open_pipes();
  const std::lock_guard hold(all.mutex);
  all.clients.emplace(all.next, std::move(client));
  return reinterpret_cast<ferry_pipe>(all.next++);
}

PipeInUse::PipeInUse(ferry_pipe pipe) : number_(reinterpret_cast<uintptr_t>(pipe)) {
  OpenPipes& all = open_pipes();
  const std::lock_guard hold(all.mutex);
  const auto entry = all.clients.find(number_);
  if (entry == all.clients.end()) {
    fail(FERRY_ERR_INVALID,
         pipe == nullptr ? "pipe is NULL" : "pipe is not a pipe, or has been closed");
  }
  if (number_ < all.first_own) {
    fail(FERRY_ERR_INVALID, "pipe belongs to the process that this one was forked from");
  }
  if (!entry->second) fail(FERRY_ERR_INVALID, "pipe is in use by another call");
  client_ = std::move(entry->second);
}

PipeInUse::~PipeInUse() {
  OpenPipes& all = open_pipes();
  const std::lock_guard hold(all.mutex);
  const auto entry = all.clients.find(number_);
  if (client_) {
    entry->second = std::move(client_);
  } else {
    all.clients.erase(entry);
  }
}

}  // namespace ferry::api
