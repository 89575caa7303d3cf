// The way in from C: take the lock, find the runtime, and turn exceptions into statuses.
#pragma once

#include <mutex>

#include "base/shield.hpp"
#include "comm/communicators.hpp"

namespace ferry::api {

struct Library {
  Lock lock;
  Runtime* runtime = nullptr;  // never destroyed at exit, when its peers may still need it
  Communicators* communicators = nullptr;  // likewise
  uint32_t generation = 0;  // of the runtime: makes handles from an earlier one invalid
  bool forked = false;      // this is a child, which has none of the parent's threads or peers
};

extern Library library;

// Records the exception being handled as this thread's last error.
[[gnu::cold]] ferry_status report(const char* function);
[[noreturn, gnu::cold]] void refuse_in_child();
[[noreturn, gnu::cold]] void refuse_comm(ferry_comm comm, const char* name);

// In place of a Shield, for the calls that move short messages. Their slow paths have their own.
struct NoShield {};

template <typename Guard = Shield, typename Body>
[[gnu::always_inline]] inline ferry_status guarded(const char* function, Body body) {
  [[maybe_unused]] const Guard guard;
  try {
    if (library.forked) [[unlikely]]
      refuse_in_child();
    const Locked locked(library.lock);
    body();
    return FERRY_OK;
  } catch (...) {
    return report(function);
  }
}

// The way in for calls that may block for long, and so must leave the library's lock alone.
template <typename Body>
ferry_status without_lock(const char* function, Body body) {
  const Shield shield;
  try {
    body();
    return FERRY_OK;
  } catch (...) {
    return report(function);
  }
}

template <typename Guard = Shield, typename Body>
[[gnu::always_inline]] inline ferry_status with_runtime(const char* function, Body body) {
  return guarded<Guard>(
      function, [&]() __attribute__((always_inline)) {
        if (library.runtime == nullptr) [[unlikely]] {
          fail(FERRY_ERR_INVALID, "Ferry is not running: call ferry_init first");
        }
        struct Leaving {
          Engine& engine;
          [[gnu::always_inline]] ~Leaving() { engine.hand_over_to_thread(); }
        } leaving{library.runtime->engine()};
        body(*library.runtime);
      });
}

inline ferry_comm handle_of(const Communicator* communicator) {
  if (communicator == nullptr) return nullptr;
  return reinterpret_cast<ferry_comm>(communicator->handle);
}

// Ferry must be running.
[[gnu::always_inline]] inline Communicator& communicator_of(ferry_comm comm,
                                                            const char* name = "comm") {
  Communicator* found = library.communicators->find(reinterpret_cast<uint64_t>(comm));
  if (found == nullptr) [[unlikely]]
    refuse_comm(comm, name);
  return *found;
}

inline ferry_request handle_of(Request& request) {
  return reinterpret_cast<ferry_request>(request.handle);
}

template <typename Pointee>
Pointee& required(Pointee* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    fail(FERRY_ERR_INVALID, name, " is NULL");
  return *pointer;
}

// C lets an enum hold any int, which C++ may not read as that enum.
template <typename Enum>
uint32_t raw(const Enum& value) {
  return read_as<uint32_t>(bytes_of(value));
}

// For calls that post work. *request is NULL unless they succeed.
template <typename Body>
[[gnu::always_inline]] inline ferry_status posting(const char* function, ferry_comm comm,
                                                   ferry_request* request, Body body) {
  if (request != nullptr) *request = nullptr;
  return with_runtime<NoShield>(
      function, [&](Runtime&) __attribute__((always_inline)) {
        Communicator& communicator = communicator_of(comm);
        communicator.check_usable();
        body(communicator);
      });
}

}  // namespace ferry::api
