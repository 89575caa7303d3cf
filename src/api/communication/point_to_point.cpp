// Sends, receives, batches and probes.
#include "api/arguments.hpp"
#include "api/communication/batch_check.hpp"
#include "api/communication/streams.hpp"
#include "api/entry.hpp"
#include "comm/lone_transfers.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

[[gnu::always_inline]] inline void check_address(const Communicator& communicator, int peer,
                                                 int tag, bool receiving) {
  if (peer == -1 || peer == -2) [[unlikely]] {
    fail(FERRY_ERR_INVALID, "peer is ", peer, ", which MPI libraries use in opposite senses: pass ",
         "FERRY_NO_PEER or FERRY_ANY_SOURCE, or convert it with ferry_peer_from_mpi");
  }
  if (!receiving && peer == FERRY_ANY_SOURCE) [[unlikely]] {
    fail(FERRY_ERR_INVALID, "peer is FERRY_ANY_SOURCE, which only a receive can use");
  }
  if (peer != FERRY_NO_PEER && peer != FERRY_ANY_SOURCE)
    check_rank(peer, communicator.size(), "peer");
  if (tag < 0 && !(receiving && tag == FERRY_ANY_TAG)) [[unlikely]] {
    fail(FERRY_ERR_INVALID, "tag is ", tag, ", but must be 0 or more",
         receiving ? ", or FERRY_ANY_TAG" : "");
  }
}

// Gives the bytes that it touches.
[[gnu::always_inline]] inline size_t check_transfer(const Communicator& communicator,
                                                    const ferry_p2p& operation) {
  const size_t bytes = checked_bytes(operation.count, checked_width(operation.dtype), "count");
  check_address(communicator, operation.peer, operation.tag, operation.kind == FERRY_RECV);
  if (operation.peer == FERRY_NO_PEER) return 0;
  check_buffer(operation.buffer, bytes, "buffer");
  return bytes;
}

void check_layout(const ferry_p2p& operation) {
  const Layout& layout = layout_of(operation.layout);
  checked_width(operation.dtype);
  if (operation.dtype != layout.dtype || operation.count != layout.count) {
    fail(FERRY_ERR_INVALID, "layout has ", layout.count, " ", dtype_name(layout.dtype),
         ", but count and dtype say ", operation.count, " ", dtype_name(operation.dtype));
  }
  if (operation.kind == FERRY_RECV) check_writable(layout);
}

[[gnu::always_inline]] inline size_t check_entry(const Communicator& communicator,
                                                 const ferry_p2p& operation, size_t index) {
  try {
    if (raw(operation.kind) != FERRY_SEND && raw(operation.kind) != FERRY_RECV) {
      fail(FERRY_ERR_INVALID, "kind is neither FERRY_SEND nor FERRY_RECV");
    }
    if ((operation.reserved[0] | operation.reserved[1]) != 0) {
      fail(FERRY_ERR_INVALID, "reserved is not zero");
    }
    if (operation.kind == FERRY_SEND && operation.got != nullptr) {
      fail(FERRY_ERR_INVALID, "got is set, but only a receive can have one");
    }
    if (operation.layout != nullptr) check_layout(operation);
    return check_transfer(communicator, operation);
  } catch (const Error& error) {
    fail(error.status(), "ops[", index, "].", error.what());
  }
}

// Kept between calls, which the lock serialises.
struct BatchWorkspace {
  BatchCheck check;
  std::vector<ferry_p2p> operations;
  std::vector<const View*> views;
};

BatchWorkspace& batch_workspace() {
  static auto& kept = *new BatchWorkspace;
  return kept;
}

// Returns whether any entry has a layout.
bool check_batch(const Communicator& communicator, std::span<const ferry_p2p> operations) {
  BatchCheck& check = batch_workspace().check;
  check.clear();
  bool has_layouts = false;
  for (size_t i = 0; i < operations.size(); ++i) {
    const ferry_p2p& operation = operations[i];
    const size_t bytes = check_entry(communicator, operation, i);
    const Layout* layout = operation.layout != nullptr ? &layout_of(operation.layout) : nullptr;
    const auto begin = reinterpret_cast<uintptr_t>(
        layout != nullptr ? layout->first_in(operation.buffer) : operation.buffer);
    if (bytes > 0) check.add({begin, begin + bytes, operation.kind == FERRY_RECV, i}, layout);
    has_layouts |= layout != nullptr;
  }
  check.run();
  return has_layouts;
}

const BatchWorkspace& resolve_layouts(std::span<const ferry_p2p> operations) {
  BatchWorkspace& kept = batch_workspace();
  kept.operations.assign(operations.begin(), operations.end());
  kept.views.assign(operations.size(), nullptr);
  for (size_t i = 0; i < operations.size(); ++i) {
    if (operations[i].layout == nullptr) continue;
    const Layout& layout = layout_of(operations[i].layout);
    kept.operations[i].buffer = layout.first_in(operations[i].buffer);
    if (!layout.view.contiguous()) kept.views[i] = &layout.view;
  }
  return kept;
}

void submit(Communicator& communicator, std::span<const ferry_p2p> operations,
            std::span<const View* const> views, ferry_request* request) {
  if (communicator.stream_queue) return queue_on_stream(communicator, operations, views, request);
  Request* posted = views.empty() ? communicator.start_batch(operations, request == nullptr)
                                  : &communicator.post(operations, views);
  if (request != nullptr) {
    *request = handle_of(*posted);
  } else if (posted != nullptr) {
    finish(communicator.engine(), *posted);
  }
}

[[gnu::always_inline]] inline ferry_status transfer(const char* function, ferry_comm comm,
                                                    const ferry_p2p& operation,
                                                    ferry_request* request) {
  return posting(
      function, comm, request, [&](Communicator & communicator) __attribute__((always_inline)) {
        check_transfer(communicator, operation);
        if (communicator.stream_queue) [[unlikely]]
          return submit(communicator, std::array{operation}, {}, request);
        if (request == nullptr) return communicator.run(operation);
        *request = reinterpret_cast<ferry_request>(communicator.post(operation));
      });
}

[[gnu::always_inline]] inline ferry_p2p sending(const void* buffer, size_t count, ferry_dtype dtype,
                                                int peer, int tag) {
  return {FERRY_SEND, const_cast<void*>(buffer), count, dtype, peer, tag, nullptr, nullptr, {}};
}

// Returns whether there is a message.
bool probe(Communicator& communicator, ferry_dtype dtype, int peer, int tag, ferry_message* got,
           bool wait) {
  refuse_stream_communicator(communicator);
  const size_t width = checked_width(dtype);
  check_address(communicator, peer, tag, true);
  ferry_message report = no_peer_report;
  if (peer != FERRY_NO_PEER) {
    const std::optional<Envelope> message = communicator.probe(peer, tag, wait);
    if (!message) return false;
    report = {message->source,
              static_cast<int>(message->tag),
              (message->size + width - 1) / width,
              FERRY_OK,
              {}};
  }
  if (got != nullptr) *got = report;
  return true;
}

}  // namespace

ferry_status ferry_send(ferry_comm comm, const void* buffer, size_t count, ferry_dtype dtype,
                        int peer, int tag) {
  return transfer(__func__, comm, sending(buffer, count, dtype, peer, tag), nullptr);
}

ferry_status ferry_isend(ferry_comm comm, const void* buffer, size_t count, ferry_dtype dtype,
                         int peer, int tag, ferry_request* request) {
  return transfer(__func__, comm, sending(buffer, count, dtype, peer, tag), request);
}

ferry_status ferry_issend(ferry_comm comm, const void* buffer, size_t count, ferry_dtype dtype,
                          int peer, int tag, ferry_request* request) {
  return posting(__func__, comm, request, [&](Communicator& communicator) {
    refuse_stream_communicator(communicator);
    const ferry_p2p send = sending(buffer, count, dtype, peer, tag);
    check_transfer(communicator, send);
    Request& posted = communicator.post_synchronous(send);
    if (request == nullptr) return finish(communicator.engine(), posted);
    *request = handle_of(posted);
  });
}

ferry_status ferry_recv(ferry_comm comm, void* buffer, size_t count, ferry_dtype dtype, int peer,
                        int tag, ferry_message* got) {
  return transfer(__func__, comm, {FERRY_RECV, buffer, count, dtype, peer, tag, nullptr, got, {}},
                  nullptr);
}

ferry_status ferry_irecv(ferry_comm comm, void* buffer, size_t count, ferry_dtype dtype, int peer,
                         int tag, ferry_message* got, ferry_request* request) {
  return transfer(__func__, comm, {FERRY_RECV, buffer, count, dtype, peer, tag, nullptr, got, {}},
                  request);
}

ferry_status ferry_batch_isend_irecv(ferry_comm comm, const ferry_p2p* ops, size_t n,
                                     ferry_request* request) {
  return posting(__func__, comm, request, [&](Communicator& communicator) {
    check_buffer(ops, checked_bytes(n, sizeof *ops, "n"), "ops");
    if (!check_batch(communicator, {ops, n})) return submit(communicator, {ops, n}, {}, request);
    const BatchWorkspace& resolved = resolve_layouts({ops, n});
    submit(communicator, resolved.operations, resolved.views, request);
  });
}

ferry_status ferry_probe(ferry_comm comm, ferry_dtype dtype, int peer, int tag,
                         ferry_message* got) {
  return posting(__func__, comm, nullptr, [&](Communicator& communicator) {
    probe(communicator, dtype, peer, tag, got, true);
  });
}

ferry_status ferry_iprobe(ferry_comm comm, ferry_dtype dtype, int peer, int tag, ferry_message* got,
                          int* found) {
  if (found != nullptr) *found = 0;
  return posting(__func__, comm, nullptr, [&](Communicator& communicator) {
    int& answer = required(found, "found");
    answer = probe(communicator, dtype, peer, tag, got, false) ? 1 : 0;
  });
}
