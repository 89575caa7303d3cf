#include "preload/front/loader.hpp"

#include <dlfcn.h>
#include <link.h>
#include <mpi.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define FERRY_QUOTED(text) #text
#define FERRY_TEXT(macro) FERRY_QUOTED(macro)

namespace ferry::preload {
namespace {

// The MPI that the core is built for, and a symbol that every MPI of its binary interface has.
#if defined(OPEN_MPI)
constexpr const char* own_mpi =
    "Open MPI " FERRY_TEXT(OMPI_MAJOR_VERSION) "." FERRY_TEXT(OMPI_MINOR_VERSION);
constexpr const char* own_interface = "ompi_mpi_comm_world";
#elif defined(MPICH_VERSION)
constexpr const char* own_mpi = "MPICH " MPICH_VERSION;
constexpr const char* own_interface = "MPIR_Dup_fn";
#else
constexpr const char* own_mpi = "an MPI " FERRY_TEXT(MPI_VERSION) "." FERRY_TEXT(MPI_SUBVERSION);
constexpr const char* own_interface = "PMPI_Comm_rank";
#endif

using Text = std::array<char, PATH_MAX>;

Dl_info origin_of(const void* address) {
  Dl_info origin{};
  dladdr(address, &origin);
  return origin;
}

bool is_in_front(const void* address) {
  return origin_of(address).dli_fbase == origin_of(&core).dli_fbase;
}

// Null past the last. Nothing may be loaded while the list is being walked, hence one at a time.
const char* loaded_library(size_t index) {
  struct Search {
    size_t left;
    const char* name;
  } search{index, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* state) {
        auto& [left, name] = *static_cast<Search*>(state);
        if (left-- == 0) name = library->dlpi_name;
        return name != nullptr ? 1 : 0;
      },
      &search);
  return search.name;
}

// Python loads its MPI out of RTLD_NEXT's reach.
void* search_next(const char* name) {
  static std::atomic<size_t> last_found = 1;
  void* found = dlsym(RTLD_NEXT, name);
  for (const size_t first : {last_found.load(), size_t{1}}) {
    for (size_t index = first; found == nullptr && loaded_library(index) != nullptr; ++index) {
      void* library = dlopen(loaded_library(index), RTLD_LAZY | RTLD_NOLOAD);
      if (library == nullptr) continue;
      found = dlsym(library, name);
      dlclose(library);
      if (is_in_front(found)) found = nullptr;
      if (found != nullptr) last_found = index;
    }
  }
  dlerror();  // or the program would take it for its own
  return found;
}

// By the launcher's word, since the MPI may be one that the front cannot ask.
bool is_first_rank() {
  for (const char* name : {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(name)) return std::strcmp(rank, "0") == 0;
  }
  return true;
}

// The file whose definition the program calls in place of the front's, if any.
const char* rival_for(const char* prefix, MpiFunction function) {
  Text name;
  (void)std::snprintf(name.data(), name.size(), "%s%s", prefix, name_of(function));
  void* first = dlsym(RTLD_DEFAULT, name.data());
  Dl_info origin{};
  void* entry = nullptr;
  if (first == nullptr || is_in_front(first) ||
      dladdr1(first, &origin, &entry, RTLD_DL_SYMENT) == 0)
    return nullptr;
  // A program that takes a function's address may have a stub of that name.
  const auto* symbol = static_cast<const ElfW(Sym)*>(entry);
  return symbol != nullptr && symbol->st_shndx != SHN_UNDEF ? origin.dli_fname : nullptr;
}

bool is_passed_over(MpiFunction function) {
  const char* rival = rival_for("MPI_", function);
  if (rival != nullptr && is_first_rank()) {
    (void)std::fprintf(
        stderr,
        "ferry: libferry_mpi.so is not in use%s, because %s defines MPI_%s and comes "
        "before it. Preload or link libferry_mpi.so first.\n",
        function >= MpiFunction::Init ? "" : " for all calls", rival, name_of(function));
  }
  return rival != nullptr;
}

// Linked after MPI itself, the front is never called.
[[gnu::constructor]] void check_order() {
  if (rival_for("PMPI_", MpiFunction::Init) != nullptr) is_passed_over(MpiFunction::Init);
}

void leave_all_to_mpi(const char* reason) {
  if (!is_first_rank()) return;
  static std::array<char, 1 << 14> version;
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(require_next("PMPI_Get_library_version"))(version.data(),
                                                                                   &length);
  version[std::strcspn(version.data(), ",\n")] = '\0';
  for (char& letter : version) letter = letter == '\t' ? ' ' : letter;
  (void)std::fprintf(stderr,
                     "ferry: leaving every call to MPI: libferry_mpi.so was built for %s, and the "
                     "program runs on %s: %s\n",
                     own_mpi, version.data(), reason);
}

// Beside the front's real file. The loader noted its folder before the program could change its
// own.
void* open_core() {
  const char* loaded_as = origin_of(&core).dli_fname;
  const char* slash = std::strrchr(loaded_as, '/');
  Text folder{};
  Text real{};
  std::array<char, 2 * PATH_MAX> path{};
  dlinfo(dlopen(loaded_as, RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_ORIGIN, folder.data());
  (void)std::snprintf(path.data(), path.size(), "%s/%s", folder.data(),
                      slash != nullptr ? slash + 1 : loaded_as);
  if (realpath(path.data(), real.data()) != nullptr) *std::strrchr(real.data(), '/') = '\0';
  (void)std::snprintf(path.data(), path.size(), "%s/%s", real.data(), FERRY_PRELOAD_CORE);
  return dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

constinit ByFunction<Next> next_functions;
constinit Core core;

void* require_next(const char* name) {
  if (void* found = search_next(name)) return found;
  (void)std::fprintf(stderr, "ferry: the program calls %s, but has loaded no MPI that defines it\n",
                     name);
  std::abort();
}

void find_next(MpiFunction function, Counts counts) {
  Text name;
  (void)std::snprintf(name.data(), name.size(), "PMPI_%s%s", name_of(function),
                      counts == Counts::large ? "_c" : "");
  void* const native = require_next(name.data());
  void* const wrapper = dlsym(RTLD_NEXT, &name[1]);
  dlerror();
  Next& next = next_functions(function, counts);
  if (wrapper != nullptr && origin_of(wrapper).dli_fbase != origin_of(native).dli_fbase)
    next.profiler = wrapper;
  next.native = native;
}

void start_core() {
  if (is_passed_over(MpiFunction::Init) || is_passed_over(MpiFunction::Init_thread)) return;
  for (size_t index = 0; index < static_cast<size_t>(MpiFunction::Probe); ++index) {
    if (is_passed_over(static_cast<MpiFunction>(index))) break;
  }
  // The core names no MPI library, and so binds to this one.
  void* mpi =
      dlopen(origin_of(require_next("PMPI_Init")).dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  if (dlsym(mpi, own_interface) == nullptr) return leave_all_to_mpi("build Ferry with that one");
  void* loaded = open_core();
  if (loaded == nullptr) {
    Text reason;
    (void)std::snprintf(reason.data(), reason.size(), "%s", dlerror());
    return leave_all_to_mpi(reason.data());
  }
  core = *reinterpret_cast<decltype(&ferry_preload_start)>(dlsym(loaded, "ferry_preload_start"))();
}

}  // namespace ferry::preload
