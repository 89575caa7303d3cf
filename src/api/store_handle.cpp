#include "api/store_handle.hpp"

#include <pthread.h>

#include <mutex>
#include <unordered_map>

namespace ferry::api {
namespace {

// A handle is a number that is never reused, so that a stale one is harmless.
struct StoreHandles {
  std::mutex mutex;
  std::unordered_map<uintptr_t, std::shared_ptr<OpenStore>> open;
  uintptr_t next = 0x570e'0000'0001;
  uintptr_t first_own = next;  // earlier ones came through a fork, with their parent's sockets
};

// Never destroyed: at exit, other threads may still be using their stores.
StoreHandles& store_handles() {
  static StoreHandles* const handles = [] {
    auto* const made = new StoreHandles;
    pthread_atfork([] { store_handles().mutex.lock(); }, [] { store_handles().mutex.unlock(); },
                   [] {
                     store_handles().first_own = store_handles().next;
                     store_handles().mutex.unlock();
                   });
    return made;
  }();
  return *handles;
}

auto find_store_handle(StoreHandles& handles, ferry_store store, const char* name) {
  const auto entry = handles.open.find(reinterpret_cast<uintptr_t>(store));
  if (entry == handles.open.end()) {
    fail(FERRY_ERR_INVALID, name,
         store == nullptr ? " is NULL" : " is not a store, or has been closed");
  }
  if (entry->first < handles.first_own) {
    fail(FERRY_ERR_INVALID, name, " belongs to the process that this one was forked from");
  }
  return entry;
}

}  // namespace

ferry_store new_store_handle(std::shared_ptr<OpenStore> open) {
  StoreHandles& handles = store_handles();
  const std::lock_guard hold(handles.mutex);
  handles.open.emplace(handles.next, std::move(open));
  return reinterpret_cast<ferry_store>(handles.next++);
}

ferry_store new_store_handle(std::shared_ptr<Store> store, Duration timeout) {
  return new_store_handle(std::make_shared<OpenStore>(std::move(store), timeout));
}

std::shared_ptr<OpenStore> open_store_of(ferry_store store, const char* name) {
  StoreHandles& handles = store_handles();
  const std::lock_guard hold(handles.mutex);
  return find_store_handle(handles, store, name)->second;
}

std::shared_ptr<Store> store_of(ferry_store store, const char* name) {
  return open_store_of(store, name)->store;
}

void close_store_handle(ferry_store store) {
  StoreHandles& handles = store_handles();
  std::unique_lock hold(handles.mutex);
  const auto entry = handles.open.extract(find_store_handle(handles, store, "store"));
  hold.unlock();  // closing may block, or call the application
  entry.mapped()->closing.request_stop();
}

}  // namespace ferry::api
