// Asks each library for its version.
#include <dlfcn.h>
#include <ferry/version.h>
#include <hwloc.h>
#include <mpi.h>
#include <uct/api/version.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "api/entry.hpp"
#include "api/sized_struct.hpp"
#include "config.h"
#include "transport/ucx/ucx_network.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

constexpr ferry_release own_release{FERRY_VERSION_MAJOR, FERRY_VERSION_MINOR, FERRY_VERSION_PATCH};

// The first "1.2" or "1.2.3" in the text.
ferry_release release_in(const char* text) {
  ferry_release release{};
  sscanf(text + strcspn(text, "0123456789"), "%d.%d.%d", &release.major, &release.minor,
         &release.patch);
  return release;
}

// From a number such as 22809, in which the major counts for `major_unit`.
ferry_release release_of(int number, int major_unit) {
  return {number / major_unit, number % major_unit / 100, number % 100};
}

ferry_library_info linked_library(const char* product, ferry_release compiled,
                                  ferry_release runtime) {
  const int number = runtime.major * 10000 + runtime.minor * 100 + runtime.patch;
  return {0, product, compiled, runtime, number, 1, 0};
}

ferry_library_info about_ferry() { return linked_library("Ferry", own_release, own_release); }

// Vendors keep MPICH's or Open MPI's macros and number their own releases in other ways, so theirs
// are described by the version of the standard.
ferry_library_info about_mpi() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
#if defined(MPICH_VERSION)
  if (std::string_view(text.data()).starts_with("MPICH Version")) {
    return linked_library("MPICH", release_in(MPICH_VERSION), release_in(text.data()));
  }
#elif defined(OMPI_MAJOR_VERSION)
  if (std::string_view(text.data()).starts_with("Open MPI")) {
    return linked_library("Open MPI",
                          {OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION},
                          release_in(text.data()));
  }
#endif
  ferry_release standard{};
  MPI_Get_version(&standard.major, &standard.minor);
  return linked_library("MPI standard", {MPI_VERSION, MPI_SUBVERSION, 0}, standard);
}

ferry_library_info about_ucx() {
  return linked_library("UCX", release_in(UCT_VERNO_STRING), release_in(ucx_version()));
}

// A running hwloc tells only the version of its interface.
ferry_library_info about_hwloc() {
  const auto interface = [](unsigned packed) {
    const auto number = static_cast<int>(packed);
    return ferry_release{number >> 16, number >> 8 & 0xff, number & 0xff};
  };
  return linked_library("hwloc API", interface(HWLOC_API_VERSION),
                        interface(hwloc_get_api_version()));
}

// Closed again, so that a host-only program is left as it was.
class BorrowedLibrary {
 public:
  // A copy that the program has loaded comes before any that it could load.
  explicit BorrowedLibrary(std::initializer_list<const char*> names) {
    for (const int mode : {RTLD_LAZY | RTLD_NOLOAD, RTLD_LAZY}) {
      for (const char* name : names) {
        if (handle_ == nullptr) handle_ = dlopen(name, mode);
      }
    }
  }
  BorrowedLibrary(const BorrowedLibrary&) = delete;
  BorrowedLibrary& operator=(const BorrowedLibrary&) = delete;

  ~BorrowedLibrary() {
    if (handle_ != nullptr) dlclose(handle_);
    dlerror();  // or the application would take the error for its own
  }

  template <typename Function>
  Function* find(const char* name) const {
    return handle_ != nullptr ? reinterpret_cast<Function*>(dlsym(handle_, name)) : nullptr;
  }

  // Calls an `int name(int *version)` that returns 0 for success. Gives 0 if it cannot.
  int ask_version(const char* name) const {
    auto* const ask = find<int(int*)>(name);
    int version = 0;
    return ask != nullptr && ask(&version) == 0 ? version : 0;
  }

 private:
  void* handle_ = nullptr;
};

ferry_library_info optional_library(const char* product, const char* compiled,
                                    ferry_release runtime, int number) {
  return {0, product, release_in(compiled), runtime, number, number != 0 ? 1 : 0, 0};
}

ferry_library_info about_cuda() {
  const int number = BorrowedLibrary({"libcuda.so.1"}).ask_version("cuDriverGetVersion");
  ferry_library_info info =
      optional_library("CUDA", FERRY_CUDA_HEADERS, {number / 1000, number % 1000 / 10, 0}, number);
  if (info.compiled.major == 0) info.available = 0;
  return info;
}

ferry_library_info about_cudnn() {
  const BorrowedLibrary cudnn(
      {"libcudnn.so.9", "libcudnn.so.8", "libcudnn.so.7", "libcudnn.so.6", "libcudnn.so"});
  auto* const ask = cudnn.find<size_t()>("cudnnGetVersion");
  const int number = ask != nullptr ? static_cast<int>(ask()) : 0;
  return optional_library("cuDNN", FERRY_CUDNN_HEADERS,
                          release_of(number, number >= 90000 ? 10000 : 1000), number);
}

ferry_library_info about_nccl() {
  const int number = BorrowedLibrary({"libnccl.so.2"}).ask_version("ncclGetVersion");
  return optional_library("NCCL", FERRY_NCCL_HEADERS,
                          release_of(number, number >= 20900 ? 10000 : 1000), number);
}

struct KnownLibrary {
  const char* name;
  ferry_library_info (*describe)();
};

// In the order of ferry_library.
constexpr std::array<KnownLibrary, 7> known_libraries = {{{"Ferry", about_ferry},
                                                          {"MPI", about_mpi},
                                                          {"UCX", about_ucx},
                                                          {"hwloc", about_hwloc},
                                                          {"CUDA", about_cuda},
                                                          {"cuDNN", about_cudnn},
                                                          {"NCCL", about_nccl}}};

}  // namespace

const char* ferry_version(void) { return PACKAGE_VERSION; }

const char* ferry_library_name(ferry_library which) {
  return raw(which) < known_libraries.size() ? known_libraries[which].name : nullptr;
}

ferry_status ferry_get_library_info(ferry_library which, ferry_library_info* info) {
  return guarded(__func__, [&] {
    if (raw(which) >= known_libraries.size()) {
      fail(FERRY_ERR_INVALID, "library ", raw(which), " is not a ferry_library");
    }
    sized(info, "info", "ferry_library_info");
    *info = known_libraries[which].describe();
    info->size = sizeof *info;
    info->compatible = ferry_releases_compatible(which, info->compiled, info->runtime);
  });
}

int ferry_releases_compatible(ferry_library which, ferry_release compiled, ferry_release runtime) {
  const auto exists = [](ferry_release release) { return release.major > 0 || release.minor > 0; };
  if (raw(which) >= known_libraries.size() || !exists(compiled) || !exists(runtime)) return 0;
  if (runtime.major != compiled.major) {
    return which == FERRY_LIBRARY_CUDA && runtime.major > compiled.major;
  }
  if (which == FERRY_LIBRARY_CUDNN && runtime.major < 7) return runtime.minor == compiled.minor;
  return runtime.minor >= compiled.minor;
}
