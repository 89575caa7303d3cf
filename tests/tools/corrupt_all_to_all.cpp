// Preloaded to prove that the programs notice a wrong result: one bit, on one rank.
#include <dlfcn.h>
#include <ferry.h>

ferry_status ferry_all_to_all(ferry_comm comm, const void* in, void* out, size_t count,
                              ferry_dtype dtype, ferry_request* request) {
  static const auto real =
      reinterpret_cast<decltype(&ferry_all_to_all)>(dlsym(RTLD_NEXT, "ferry_all_to_all"));
  const ferry_status status = real(comm, in, out, count, dtype, request);
  const int ranks = ferry_size(comm);
  const size_t bytes = count * ferry_dtype_size(dtype) * static_cast<size_t>(ranks);
  if (bytes > 0 && ferry_rank(comm) == ranks - 1) static_cast<char*>(out)[bytes - 1] ^= 1;
  return status;
}
