// Preloaded to give ferry-bench tune something to find that is far beyond any noise: all_gather is
// slow with every algorithm but bruck at 1 to 2 KiB, and slow with bruck at other sizes.
// all_to_allv is slow with every algorithm but hierarchical.
#include <dlfcn.h>
#include <ferry/tuning.h>
#include <unistd.h>

#include <string_view>

ferry_status ferry_all_gather(ferry_comm comm, const void* in, void* out, size_t count,
                              ferry_dtype dtype, ferry_request* request) {
  static const auto real =
      reinterpret_cast<decltype(&ferry_all_gather)>(dlsym(RTLD_NEXT, "ferry_all_gather"));
  const char* algorithm = "";
  ferry_comm_get_algorithm(comm, "all_gather", count, dtype, &algorithm);
  const bool suits_bruck = count >= 1024 && count <= 2048;
  if ((std::string_view(algorithm) == "bruck") != suits_bruck) usleep(20'000);
  return real(comm, in, out, count, dtype, request);
}

ferry_status ferry_all_to_allv(ferry_comm comm, const void* in, const size_t* in_counts,
                               const size_t* in_offsets, void* out, const size_t* out_counts,
                               const size_t* out_offsets, ferry_dtype dtype,
                               ferry_request* request) {
  static const auto real =
      reinterpret_cast<decltype(&ferry_all_to_allv)>(dlsym(RTLD_NEXT, "ferry_all_to_allv"));
  const char* algorithm = "";
  ferry_comm_get_algorithm(comm, "all_to_allv", 0, dtype, &algorithm);
  if (std::string_view(algorithm) != "hierarchical") usleep(20'000);
  return real(comm, in, in_counts, in_offsets, out, out_counts, out_offsets, dtype, request);
}
