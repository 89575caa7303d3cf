#include "base/limits.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cerrno>
#include <thread>

#include "base/error.hpp"

namespace ferry {
namespace {

std::string mention(int resource, const char* flag, const char* unit) {
  const uint64_t limit = limit_on(resource);
  return limit == UINT64_MAX ? "" : join(" (`ulimit ", flag, "` allows ", limit, " ", unit, ")");
}

}  // namespace

uint64_t limit_on(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

void require_file_size(uint64_t bytes, std::string_view what) {
  if (bytes <= limit_on(RLIMIT_FSIZE)) return;
  fail(FERRY_ERR_SYSTEM, what, " needs a file of ", bytes, " bytes, but `ulimit -f` allows ",
       limit_on(RLIMIT_FSIZE));
}

void require_free_descriptors(size_t count, std::string_view what) {
  const uint64_t limit = limit_on(RLIMIT_NOFILE);
  size_t unused = 0;
  for (uint64_t number = limit; number > 0 && unused < count; --number) {
    if (fcntl(static_cast<int>(number - 1), F_GETFD) < 0) ++unused;
  }
  if (unused == count) return;
  fail(FERRY_ERR_SYSTEM, what, " needs ", count, " free descriptors, but `ulimit -n` allows ",
       limit, ", of which ", unused, " are free");
}

void require_room_for(std::string_view library, size_t descriptors) {
  constexpr size_t bytes = size_t{32} << 20;
  require_free_descriptors(descriptors, library);
  std::thread([] {}).join();
  void* const room = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED)
    fail_with_errno(join("find ", bytes, " bytes of address space for ", library).c_str());
  munmap(room, bytes);
}

std::string limit_behind(int error) {
  switch (error) {
    case EMFILE: return mention(RLIMIT_NOFILE, "-n", "descriptors");
    case EFBIG: return mention(RLIMIT_FSIZE, "-f", "bytes in a file");
    case ENOMEM: return mention(RLIMIT_AS, "-v", "bytes of address space");
    // A thread also takes a stack.
    case EAGAIN:
      return mention(RLIMIT_NPROC, "-u", "threads") +
             mention(RLIMIT_AS, "-v", "bytes of address space");
    default: return "";
  }
}

}  // namespace ferry
