#include "store/shared_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "store/ownership.hpp"

namespace ferry::store {
namespace {

// The locks are advisory, so these bytes serve only as their names.
constexpr off_t contents_byte = 0;
constexpr off_t presence_byte = 1;

struct flock byte_lock(off_t byte, short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

bool set_byte_lock(const Descriptor& file, off_t byte, short type) {
  struct flock lock = byte_lock(byte, type);
  return fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
}

}  // namespace

SharedFile::SharedFile(std::string path)
    : path_(std::move(path)), absolute_path_(std::filesystem::absolute(path_)) {
  const int flags =
      O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | (is_trusted_link(path_) ? 0 : O_NOFOLLOW);
  struct stat status {};
  // The owner is checked before opening, which may be denied or have side effects, and again after,
  // since the file may have been replaced.
  if (stat(path_.c_str(), &status) == 0) require_own_file(path_, status);
  descriptor_ = Descriptor(open(path_.c_str(), flags, S_IRUSR | S_IWUSR));
  if (!descriptor_.valid() || fstat(descriptor_.get(), &status) != 0) fail_to("open");
  require_own_file(path_, status);
}

// A file system without modes may refuse. It then has its own access rules.
void SharedFile::close_to_others() noexcept { (void)fchmod(descriptor_.get(), S_IRUSR | S_IWUSR); }

bool SharedFile::try_lock(Lock lock) {
  if (set_byte_lock(descriptor_, contents_byte, lock == Lock::shared ? F_RDLCK : F_WRLCK))
    return true;
  if (errno != EAGAIN && errno != EACCES && errno != EINTR) fail_to("lock");
  return false;
}

void SharedFile::unlock() noexcept { set_byte_lock(descriptor_, contents_byte, F_UNLCK); }

void SharedFile::mark_present() {
  if (!set_byte_lock(descriptor_, presence_byte, F_RDLCK)) fail_to("lock");
}

void SharedFile::mark_absent() noexcept { set_byte_lock(descriptor_, presence_byte, F_UNLCK); }

bool SharedFile::others_present() const {
  struct flock lock = byte_lock(presence_byte, F_WRLCK);
  if (fcntl(descriptor_.get(), F_OFD_GETLK, &lock) != 0) fail_to("lock");
  return lock.l_type != F_UNLCK;
}

bool SharedFile::still_at_path() const {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor_.get(), &opened) == 0 && stat(absolute_path_.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void SharedFile::remove() {
  if (still_at_path() && unlink(absolute_path_.c_str()) != 0) fail_to("remove");
}

size_t SharedFile::size() const {
  struct stat status {};
  if (fstat(descriptor_.get(), &status) != 0) fail_to("read");
  return static_cast<size_t>(status.st_size);
}

std::string SharedFile::read(size_t offset, size_t most) const {
  std::string bytes(most, '\0');
  size_t done = 0;
  while (done < most) {
    const ssize_t got =
        pread(descriptor_.get(), &bytes[done], most - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail_to("read");
    if (got > 0) done += static_cast<size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

void SharedFile::write(size_t offset, std::string_view bytes) {
  require_file_size(offset + bytes.size(), "the store " + path_);
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t put = pwrite(descriptor_.get(), &bytes[done], bytes.size() - done,
                               static_cast<off_t>(offset + done));
    if (put < 0 && errno != EINTR) fail_to("write");
    if (put > 0) done += static_cast<size_t>(put);
  }
}

void SharedFile::truncate(size_t size) {
  if (ftruncate(descriptor_.get(), static_cast<off_t>(size)) != 0) fail_to("write");
}

void SharedFile::fail_to(const char* action) const {
  const int code = errno;
  fail(FERRY_ERR_SYSTEM, "cannot ", action, " the store file ", path_, ": ",
       std::generic_category().message(code), code == EAGAIN ? "" : limit_behind(code));
}

}  // namespace ferry::store
