#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace ferry::store {

// A regular file that several processes use. Its locks belong to this object, not to the process,
// and the kernel releases them when their holder dies. Failures name the path.
class SharedFile {
 public:
  enum class Lock { shared, exclusive };

  // Creates it if there is none. INVALID if it is another user's.
  explicit SharedFile(std::string path);

  const std::string& path() const { return path_; }
  void close_to_others() noexcept;

  bool try_lock(Lock lock);
  void unlock() noexcept;

  // A second lock tells who has the file open.
  void mark_present();
  void mark_absent() noexcept;
  bool others_present() const;

  // False once it has been removed or replaced.
  bool still_at_path() const;
  void remove();

  size_t size() const;
  std::string read(size_t offset, size_t most) const;
  void write(size_t offset, std::string_view bytes);
  void truncate(size_t size);

 private:
  [[noreturn]] void fail_to(const char* action) const;

  std::string path_;
  std::string absolute_path_;  // the program may change its directory
  Descriptor descriptor_;
};

}  // namespace ferry::store
