// Versions and settings, which can be shown even if Ferry cannot start.
#include <dlfcn.h>
#include <ferry/inspect.h>
#include <hwloc.h>
#include <mpi.h>
#include <ucp/api/ucp_version.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/settings.hpp"
#include "config.h"
#include "report.hpp"

#ifdef FERRY_HAVE_CUDA
#include <cuda.h>
#endif

namespace info {
namespace {

using ferry::join;

std::string built_mpi() {
#if defined(MPICH_VERSION)
  return "MPICH " MPICH_VERSION;
#elif defined(OMPI_MAJOR_VERSION)
  return join("Open MPI ", OMPI_MAJOR_VERSION, '.', OMPI_MINOR_VERSION, '.', OMPI_RELEASE_VERSION);
#else
  return join("MPI ", MPI_VERSION, '.', MPI_SUBVERSION);
#endif
}

// From "MPICH Version:\t4.0.2\n..." or "Open MPI v5.0.11, package: ...".
std::string running_mpi() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  std::istringstream words(std::string(text.data(), std::strcspn(text.data(), "\n,")));
  std::string version;
  for (std::string word; words >> word;) {
    if (word != "Version:") version += (version.empty() ? "" : " ") + word;
  }
  return version;
}

std::string hwloc_interface(unsigned version) {
  return join("API ", version >> 16, '.', version >> 8 & 0xff);
}

std::string cuda_release(int version) { return join(version / 1000, '.', version % 1000 / 10); }

std::string built_cuda() {
#ifdef FERRY_HAVE_CUDA
  return cuda_release(CUDA_VERSION);
#else
  return "";
#endif
}

// Also starts the driver, so that the ranks are placed on the GPUs that CUDA really offers.
std::string start_cuda() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) return "";
  auto* init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  auto* get_version = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDriverGetVersion"));
  int version = 0;
  if (init == nullptr || get_version == nullptr || get_version(&version) != 0) return "";
  return cuda_release(version) + (init(0) == 0 ? "" : ", no device");
}

}  // namespace

void add_installation(Report& report) {
  report.versions = {
      {"Ferry", PACKAGE_VERSION, ferry_version()},
      {"MPI", built_mpi(), running_mpi()},
      {"UCX", join(UCP_API_MAJOR, '.', UCP_API_MINOR), ferry_ucx_version()},
      {"hwloc", hwloc_interface(HWLOC_API_VERSION), hwloc_interface(hwloc_get_api_version())},
      {"CUDA", built_cuda(), start_cuda()},
  };
  for (const ferry::Setting& setting : ferry::setting_table()) {
    report.settings.push_back(
        {setting.name, ferry::setting_text(setting), setting.fallback, setting.meaning});
  }
}

}  // namespace info
