#include "store/ownership.hpp"

#include <fcntl.h>
#include <pwd.h>

#include <array>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace ferry::store {
namespace {

std::string user_name(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> room{};
  getpwuid_r(user, &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : join(user);
}

// A file system may know this user by another number, as NFS does root. A new file shows which.
bool is_this_user(uid_t owner, const std::filesystem::path& beside) {
  if (owner == geteuid()) return true;
  std::string name = beside.parent_path() / ".ferry-XXXXXX";
  const Descriptor probe(mkostemp(name.data(), O_CLOEXEC));
  if (!probe.valid()) return false;
  struct stat status {};
  const bool same = fstat(probe.get(), &status) == 0 && status.st_uid == owner;
  unlink(name.c_str());
  return same;
}

void require_own(const char* kind, const std::filesystem::path& path, uid_t owner) {
  if (is_this_user(owner, path)) return;
  fail(FERRY_ERR_INVALID, "the ", kind, " ", path.string(), " belongs to user ", user_name(owner),
       ", but a store must be this user's own: name another file");
}

}  // namespace

void require_own_file(const std::filesystem::path& path, const struct stat& status) {
  if (!S_ISREG(status.st_mode)) {
    fail(FERRY_ERR_INVALID, path.string(), " is not a regular file, so it cannot hold a store");
  }
  std::error_code unresolved;
  const std::filesystem::path real = std::filesystem::canonical(path, unresolved);
  require_own("file", unresolved ? path : real, status.st_uid);
}

bool is_trusted_link(std::filesystem::path path) {
  constexpr int most_links = 40;  // beyond that, the kernel refuses
  int links = 0;
  struct stat status {};
  for (; links < most_links && lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
       ++links) {
    if (status.st_uid != 0) require_own("link", path, status.st_uid);
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return links > 0;
}

}  // namespace ferry::store
