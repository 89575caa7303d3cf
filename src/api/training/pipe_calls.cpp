// Opening, reading and closing data pipes.
#include "api/arguments.hpp"
#include "api/communication/streams.hpp"
#include "api/seconds.hpp"
#include "api/store/store_handle.hpp"
#include "api/training/pipe_handles.hpp"
#include "api/training/tensors.hpp"
#include "training/pipes/local.hpp"
#include "training/pipes/rank.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

pipes::Options pipe_options(const ferry_pipe_options* pointer, const Settings& settings,
                            Duration default_timeout) {
  ferry_pipe_options given = FERRY_PIPE_OPTIONS_INIT;
  if (pointer != nullptr) given = understood(pointer, "options", "ferry_pipe_options");
  if (given.prefetch > FERRY_PIPE_MAX_PREFETCH) {
    fail(FERRY_ERR_INVALID, "options->prefetch is ", given.prefetch, ", but must be at most ",
         FERRY_PIPE_MAX_PREFETCH);
  }
  const Duration timeout = given_limit(given.timeout_seconds, "options->timeout_seconds");
  return {given.timeout_seconds == 0 ? default_timeout : timeout, given.prefetch,
          settings.cuda != CudaChoice::off};
}

pipes::Source checked_source(const ferry_source* given, void* state, bool shares_memory) {
  const ferry_source& source = understood(given, "source", "ferry_source");
  if ((source.next == nullptr) == (source.get == nullptr)) {
    fail(FERRY_ERR_INVALID, "source must have either next, as an iterator, or get, as a map");
  }
  if ((source.get == nullptr) != (source.length == nullptr)) {
    fail(FERRY_ERR_INVALID, "source->length must be set for a map, and only for a map");
  }
  if (shares_memory && state != nullptr && source.clone == nullptr) {
    fail(FERRY_ERR_INVALID, "source->clone is NULL, but the server needs its own copy of state");
  }
  return {source, state};
}

ferry_pipe new_pipe(std::unique_ptr<pipes::ClientEnd> end, const pipes::Options& options) {
  return new_pipe_handle(std::make_unique<pipes::Client>(std::move(end), options));
}

ferry_status open_local_pipe(const char* function, pipes::Host host, const ferry_source* source,
                             void* state, const ferry_pipe_options* given, ferry_pipe* pipe) {
  return without_lock(function, [&] {
    required(pipe, "pipe") = nullptr;
    const pipes::Source served = checked_source(source, state, host == pipes::Host::thread);
    const Settings settings = read_settings();
    const pipes::Options options = pipe_options(given, settings, settings.timeout);
    *pipe = new_pipe(pipes::start_server(host, served), options);
  });
}

// Holds the lock only to check the arguments.
template <typename Body>
ferry_status with_rank_options(const char* function, ferry_comm comm,
                               const ferry_pipe_options* given, Body body) {
  pipes::Options options;
  const ferry_status status = posting(function, comm, nullptr, [&](Communicator& communicator) {
    refuse_stream_communicator(communicator);
    options = pipe_options(given, library.runtime->settings(), communicator.channel().timeout);
  });
  return status != FERRY_OK ? status : without_lock(function, [&] { body(options); });
}

// Empties *item, so that a failed call does not leave the last one's there.
pipes::Room room_for_item(void* buffer, size_t capacity, ferry_item* item) {
  required(item, "item") = {};
  item->kind = FERRY_ITEM_NOT_READY;
  check_buffer(buffer, checked_bytes(capacity, 1, "capacity"), "buffer");
  return {static_cast<std::byte*>(buffer), capacity};
}

}  // namespace

ferry_status ferry_source_error(ferry_status status, const char* text) {
  pipes::set_source_error(text);
  return status;
}

ferry_status ferry_pipe_open_thread(const ferry_source* source, void* state,
                                    const ferry_pipe_options* options, ferry_pipe* pipe) {
  return open_local_pipe(__func__, pipes::Host::thread, source, state, options, pipe);
}

ferry_status ferry_pipe_open_process(const ferry_source* source, void* state,
                                     const ferry_pipe_options* options, ferry_pipe* pipe) {
  return open_local_pipe(__func__, pipes::Host::process, source, state, options, pipe);
}

ferry_status ferry_pipe_serve(ferry_comm comm, const ferry_source* source, void* state,
                              const ferry_pipe_options* options) {
  return with_rank_options(__func__, comm, options, [&](const pipes::Options& chosen) {
    pipes::serve_ranks(comm, checked_source(source, state, true), chosen.timeout);
  });
}

ferry_status ferry_pipe_open_rank(ferry_comm comm, const ferry_pipe_options* options,
                                  ferry_pipe* pipe) {
  if (pipe != nullptr) *pipe = nullptr;
  return with_rank_options(__func__, comm, options, [&](const pipes::Options& chosen) {
    ferry_pipe& opened = required(pipe, "pipe");
    opened = new_pipe(pipes::connect_to_rank(comm), chosen);
  });
}

ferry_status ferry_pipe_close(ferry_pipe pipe) {
  if (pipe == nullptr) return FERRY_OK;
  return without_lock(__func__, [&] { PipeInUse(pipe).take()->close(); });
}

ferry_status ferry_pipe_set_timeout(ferry_pipe pipe, double seconds) {
  return without_lock(__func__,
                      [&] { PipeInUse(pipe)->set_timeout(given_limit(seconds, "seconds")); });
}

ferry_status ferry_pipe_set_stream(ferry_pipe pipe, void* cuda_stream) {
  return without_lock(__func__, [&] { PipeInUse(pipe)->set_stream(cuda_stream); });
}

ferry_status ferry_pipe_next(ferry_pipe pipe, void* buffer, size_t capacity, ferry_item* item) {
  return without_lock(__func__, [&] {
    const pipes::Room room = room_for_item(buffer, capacity, item);
    PipeInUse(pipe)->next(room, *item);
  });
}

ferry_status ferry_pipe_length(ferry_pipe pipe, uint64_t* length) {
  return without_lock(__func__, [&] {
    uint64_t& answer = required(length, "length");
    answer = PipeInUse(pipe)->length();
  });
}

ferry_status ferry_pipe_get(ferry_pipe pipe, uint64_t key, void* buffer, size_t capacity,
                            ferry_item* item) {
  return without_lock(__func__, [&] {
    const pipes::Room room = room_for_item(buffer, capacity, item);
    PipeInUse(pipe)->get(key, room, *item);
  });
}

ferry_status ferry_pipe_prefetch(ferry_pipe pipe, const uint64_t* keys, size_t n) {
  return without_lock(__func__, [&] {
    check_buffer(keys, checked_bytes(n, sizeof *keys, "n"), "keys");
    PipeInUse(pipe)->prefetch({keys, n});
  });
}

ferry_status ferry_pipe_reset(ferry_pipe pipe) {
  return without_lock(__func__, [&] { PipeInUse(pipe)->reset(); });
}

ferry_status ferry_pipe_wait_for(ferry_pipe pipe, double seconds, int* ready) {
  return without_lock(__func__, [&] {
    required(ready, "ready") = 0;
    if (!(seconds >= 0)) fail(FERRY_ERR_INVALID, "seconds is ", seconds, ", but must be 0 or more");
    *ready = PipeInUse(pipe)->wait_for(from_seconds(seconds)) ? 1 : 0;
  });
}
