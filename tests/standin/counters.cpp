// Decides whose calls count.
#include <dlfcn.h>
#include <unwind.h>

#include <cstring>

#include "standin.hpp"

StandinCounters standin_counters;

namespace standin {
namespace {

// Stops at the first library that is neither this one nor UCX's hooks, which only pass calls on.
_Unwind_Reason_Code find_caller(_Unwind_Context* frame, void* caller) {
  static const void* const self = [] {
    Dl_info library{};
    dladdr(&standin_counters, &library);
    return library.dli_fbase;
  }();
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(_Unwind_GetIP(frame)), &library) == 0) return _URC_NO_REASON;
  if (library.dli_fbase == self || strstr(library.dli_fname, "libucm") != nullptr) {
    return _URC_NO_REASON;
  }
  *static_cast<void**>(caller) = library.dli_fbase;
  return _URC_NORMAL_STOP;
}

}  // namespace

bool is_counted() {
  const void* const wanted = standin_counters.only_caller;
  void* caller = nullptr;
  if (wanted != nullptr) _Unwind_Backtrace(find_caller, &caller);
  return caller == wanted;
}

}  // namespace standin
