// The calls of requests.f90.
#include <ferry/callback.h>

#include "packed_sections.hpp"
#include "per_thread.hpp"

namespace ferry::fortran {
namespace {

// After a C call that may have released a request: `before` is what `request` held.
void settle(ferry_request before, ferry_request request, ferry_status status) {
  if (before == request || !any_request_is_unfinished()) return check(status);
  PackedSections::released(before, status);
}

// `attempt` makes the C call on an int that says whether it succeeded.
template <typename Attempt>
bool try_to_finish(const char* function, ferry_request& request, int* ierr, Attempt attempt) {
  int done = 0;
  guarded(function, ierr, [&] {
    ferry_request before = request;
    const ferry_status status = attempt(&done);
    settle(before, request, status);
  });
  return done != 0;
}

// ferry_wait_all gives one status for all, and a section is unpacked only if its own is OK.
void wait_one_by_one(std::span<ferry_request> requests) {
  std::exception_ptr first_failure;
  for (ferry_request& request : requests) {
    try {
      ferry_request before = request;
      const ferry_status status = ferry_wait(&request);
      settle(before, request, status);
    } catch (const Failure&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

struct Completion {
  ferry_request request;
  ferry_completion function;
  void* context;

  // Unpacks the request's sections first.
  static void call(void* given, ferry_status status) {
    const std::unique_ptr<Completion> self(static_cast<Completion*>(given));
    int outcome = FERRY_OK;
    guarded("ferry_on_completion", &outcome, [&] { settle(self->request, nullptr, status); });
    self->function(self->context, static_cast<ferry_status>(outcome));
  }
};

}  // namespace

FERRY_FORTRAN void ferry_f_on_completion(ferry_request& request, ferry_completion function,
                                         void* context, int* ierr) {
  guarded("ferry_on_completion", ierr, [&] {
    auto completion = std::make_unique<Completion>(Completion{request, function, context});
    check(ferry_on_completion(&request, Completion::call, completion.get()));
    [[maybe_unused]] const Completion* the_callbacks = completion.release();
  });
}

FERRY_FORTRAN void ferry_f_wait(ferry_request& request, int* ierr) {
  try_to_finish("ferry_wait", request, ierr, [&](int*) { return ferry_wait(&request); });
}

FERRY_FORTRAN bool ferry_f_test(ferry_request& request, int* ierr) {
  return try_to_finish("ferry_test", request, ierr,
                       [&](int* done) { return ferry_test(&request, done); });
}

FERRY_FORTRAN bool ferry_f_wait_for(ferry_request& request, double seconds, int* ierr) {
  return try_to_finish("ferry_wait_for", request, ierr,
                       [&](int* done) { return ferry_wait_for(&request, seconds, done); });
}

FERRY_FORTRAN bool ferry_f_cancel(ferry_request& request, int* ierr) {
  return try_to_finish("ferry_cancel", request, ierr,
                       [&](int* done) { return ferry_cancel(&request, done); });
}

FERRY_FORTRAN void ferry_f_wait_all(ferry_request* requests, size_t n, int* ierr) {
  if (!any_request_is_unfinished()) return conclude(ferry_wait_all(requests, n), ierr);
  guarded("ferry_wait_all", ierr, [&] { wait_one_by_one({requests, n}); });
}

FERRY_FORTRAN int ferry_f_wait_any(ferry_request* requests, size_t n, int* ierr) {
  size_t index = n;
  guarded("ferry_wait_any", ierr, [&] {
    thread_local PerThread<std::vector<ferry_request>> before;
    before->assign(requests, requests + n);
    const ferry_status status = ferry_wait_any(requests, n, &index);
    if (index == n) return check(status);
    settle((*before)[index], requests[index], status);
  });
  return index == n ? 0 : static_cast<int>(index) + 1;
}

}  // namespace ferry::fortran
