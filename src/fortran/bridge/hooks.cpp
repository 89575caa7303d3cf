#include "hooks.hpp"

#include <utility>

#include "packed_sections.hpp"

namespace ferry::fortran {

Hooks::~Hooks() {
  for (ferry_request request : left_) PackedSections::abandon(request);
}

ferry_reducer_options Hooks::options() {
  ferry_reducer_options options = given_;
  if (given_.start_hook == nullptr) return options;
  options.start_hook = start;
  options.end_hook = end;
  if (given_.on_bucket_done != nullptr) options.on_bucket_done = done;
  options.context = this;
  return options;
}

ferry_status Hooks::start(void* context, ferry_bucket* bucket, ferry_request* request) {
  auto& hooks = *static_cast<Hooks*>(context);
  const size_t index = bucket->index;
  try {
    if (index >= hooks.left_.size()) hooks.left_.resize(index + 1);
  } catch (...) {
    return note_exception("start_hook");
  }
  const ferry_status status = hooks.given_.start_hook(hooks.given_.context, bucket, request);
  hooks.left_[index] = *request;
  return status;
}

// The reducer calls this only if the request has succeeded.
ferry_status Hooks::end(void* context, ferry_bucket* bucket) {
  auto& hooks = *static_cast<Hooks*>(context);
  ferry_request request = std::exchange(hooks.left_[bucket->index], nullptr);
  try {
    if (request != nullptr && any_request_is_unfinished())
      PackedSections::released(request, FERRY_OK);
  } catch (...) {
    return note_exception("end_hook");
  }
  if (hooks.given_.end_hook == nullptr) return FERRY_OK;
  return hooks.given_.end_hook(hooks.given_.context, bucket);
}

ferry_status Hooks::done(void* context, const ferry_bucket* bucket) {
  const auto& hooks = *static_cast<const Hooks*>(context);
  return hooks.given_.on_bucket_done(hooks.given_.context, bucket);
}

}  // namespace ferry::fortran
