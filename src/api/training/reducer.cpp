// The gradient reducer.
#include "training/reducer.hpp"

#include "api/handle_table.hpp"
#include "api/training/tensors.hpp"
#include "comm/stream/stream_queue.hpp"

using namespace ferry;
using namespace ferry::api;
using training::Reducer;

namespace {

using Reducers = HandleTable<ferry_reducer, Reducer>;

bool outlived_ferry(const Reducer& reducer) {
  return library.runtime == nullptr || reducer.home().generation != library.generation;
}

// For calls that only read, and so still work after a failure or ferry_finalize.
template <typename Body>
ferry_status reading_reducer(const char* function, ferry_reducer reducer, Body body) {
  return guarded(function,
                 [&] { body(std::as_const(Reducers::instance().find(reducer, "reducer"))); });
}

template <typename Body>
ferry_status driving_reducer(const char* function, ferry_reducer reducer, Body body) {
  return with_runtime(function, [&](Runtime&) {
    Reducer& found = Reducers::instance().find(reducer, "reducer");
    if (outlived_ferry(found)) fail(FERRY_ERR_INVALID, "reducer is from before ferry_finalize");
    body(found);
  });
}

size_t checked_index(size_t index, size_t size, const char* things) {
  if (index >= size)
    fail(FERRY_ERR_INVALID, "index is ", index, ", but the reducer has ", size, " ", things);
  return index;
}

ferry_status mark_gradient(const char* function, ferry_reducer reducer, size_t index,
                           training::Mark mark) {
  return driving_reducer(function, reducer, [&](Reducer& found) {
    found.mark(checked_index(index, found.size(), "gradients"), mark);
  });
}

ferry_reducer_options checked_reducer_options(const ferry_reducer_options* given) {
  ferry_reducer_options options{};
  if (given != nullptr) {
    if (raw(understood(given, "options", "ferry_reducer_options").hook) > FERRY_HOOK_USER) {
      fail(FERRY_ERR_INVALID, "options->hook is not a ferry_hook");
    }
    if (raw(given->unused) > FERRY_UNUSED_ADDS_ZERO) {
      fail(FERRY_ERR_INVALID, "options->unused is not a ferry_unused");
    }
    options = *given;
  }
  if (options.hook == FERRY_HOOK_USER && options.start_hook == nullptr) {
    fail(FERRY_ERR_INVALID, "options->start_hook is NULL, but options->hook is FERRY_HOOK_USER");
  }
  if (options.hook != FERRY_HOOK_USER &&
      (options.start_hook != nullptr || options.end_hook != nullptr)) {
    fail(FERRY_ERR_INVALID,
         "options->hook must be FERRY_HOOK_USER for start_hook or end_hook to run");
  }
  if (options.first_bucket_bytes == 0)
    options.first_bucket_bytes = FERRY_DEFAULT_FIRST_BUCKET_BYTES;
  if (options.bucket_bytes == 0) options.bucket_bytes = FERRY_DEFAULT_BUCKET_BYTES;
  return options;
}

void check_gradients(const TensorList& gradients, const ferry_reducer_options& options) {
  gradients.require_some();
  for (size_t i = 0; i < gradients.size() && options.hook != FERRY_HOOK_USER; ++i) {
    if (applies(FERRY_AVG, gradients[i].dtype)) continue;
    fail(FERRY_ERR_INVALID, gradients.title(i), " is ", dtype_name(gradients[i].dtype),
         ", which has no average");
  }
  OverlapCheck overlaps;
  overlaps.add(gradients, true);
  overlaps.run();
  if (options.gradients_as_views != 0) training::check_views(gradients.tensors());
}

// Nothing unless it is a stream communicator.
std::optional<int> device_of_streams(const Communicator& parent, const TensorList& gradients,
                                     const ferry_reducer_options& options) {
  if (!parent.stream_queue) return std::nullopt;
  if (options.unused != FERRY_UNUSED_REFUSED || options.hook == FERRY_HOOK_USER) {
    fail(FERRY_ERR_UNSUPPORTED,
         options.hook == FERRY_HOOK_USER ? "FERRY_HOOK_USER" : "options->unused",
         " makes each step wait on the host, but comm is a stream communicator");
  }
  const int device = parent.stream_queue->device();
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].count == 0 || gradients[i].location.device == device) continue;
    fail(FERRY_ERR_INVALID, gradients.title(i), " must be on GPU ", device, ", like comm's stream");
  }
  return device;
}

// A graph that has captured a step goes on using the reducer's memory.
void retire(std::unique_ptr<Reducer> reducer) {
  static auto& in_graphs = *new std::vector<std::unique_ptr<Reducer>>;
  in_graphs.push_back(std::move(reducer));
  std::erase_if(in_graphs, [](const auto& kept) { return !kept->is_in_a_graph(); });
}

void close_reducer(std::unique_ptr<Reducer> reducer) {
  try {
    reducer->close();
  } catch (...) {
    [[maybe_unused]] const Reducer* still_reachable_by_a_peer = reducer.release();
    throw;
  }
  retire(std::move(reducer));
}

}  // namespace

ferry_status ferry_reducer_create(ferry_comm comm, const ferry_tensor* gradients, size_t n,
                                  const ferry_reducer_options* options, ferry_reducer* reducer) {
  if (reducer != nullptr) *reducer = nullptr;
  return posting(__func__, comm, nullptr, [&](Communicator& parent) {
    const Ranks ranks(parent);
    required(reducer, "reducer");
    const ferry_reducer_options chosen = checked_reducer_options(options);
    TensorList list(gradients, n, "gradients", ranks.sees_cuda());
    list.place_empty_ones();
    check_gradients(list, chosen);
    const std::optional<int> device = device_of_streams(parent, list, chosen);

    Communicator* own =
        library.communicators->split(ranks.communicator(), {Communicators::Way::dup, 0, 0});
    own->context().name = child_name(ranks.communicator().context().name, "reducer");
    auto made = std::make_unique<Reducer>(
        Reducer::Home{*library.communicators, library.generation, library.lock, handle_of(own)},
        chosen, device);
    try {
      made->set_up(list.given(), list.tensors());
      library.communicators->like(parent, own);
    } catch (...) {
      close_reducer(std::move(made));
      throw;
    }
    *reducer = Reducers::instance().add(std::move(made));
  });
}

ferry_status ferry_reducer_destroy(ferry_reducer reducer) {
  return guarded(__func__, [&] {
    if (reducer == nullptr) return;
    Reducers::instance().find(reducer, "reducer").check_at_rest();
    std::unique_ptr<Reducer> taken = Reducers::instance().take(reducer, "reducer");
    if (outlived_ferry(*taken)) return retire(std::move(taken));
    close_reducer(std::move(taken));
    library.runtime->engine().hand_over_to_thread();
  });
}

ferry_status ferry_reducer_begin(ferry_reducer reducer) {
  return driving_reducer(__func__, reducer, [](Reducer& found) { found.begin(); });
}

ferry_status ferry_reducer_mark_ready(ferry_reducer reducer, size_t index) {
  return mark_gradient(__func__, reducer, index, training::Mark::ready);
}

ferry_status ferry_reducer_mark_unused(ferry_reducer reducer, size_t index) {
  return mark_gradient(__func__, reducer, index, training::Mark::unused);
}

ferry_status ferry_reducer_finish(ferry_reducer reducer) {
  return driving_reducer(__func__, reducer, [](Reducer& found) { found.finish(); });
}

ferry_status ferry_reducer_was_used(ferry_reducer reducer, size_t index, int* used) {
  return reading_reducer(__func__, reducer, [&](const Reducer& found) {
    required(used, "used") = found.was_used(checked_index(index, found.size(), "gradients"));
  });
}

ferry_comm ferry_reducer_comm(ferry_reducer reducer) {
  ferry_comm comm = nullptr;
  reading_reducer(__func__, reducer, [&](const Reducer& found) { comm = found.home().comm; });
  return comm;
}

ferry_status ferry_reducer_get_bucket(ferry_reducer reducer, size_t index, ferry_bucket* bucket) {
  return reading_reducer(__func__, reducer, [&](const Reducer& found) {
    sized(bucket, "bucket", "ferry_bucket");
    *bucket = found.describe(checked_index(index, found.bucket_count(), "buckets"));
  });
}

ferry_status ferry_reducer_get_statistics(ferry_reducer reducer,
                                          ferry_reducer_statistics* statistics) {
  return reading_reducer(__func__, reducer, [&](const Reducer& found) {
    sized(statistics, "statistics", "ferry_reducer_statistics") = found.statistics();
  });
}
