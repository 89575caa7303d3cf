#include "whole_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <system_error>

#include "text.hpp"

namespace bench {
namespace {

// A new file beside the target, which is removed unless it takes the target's place.
class Draft {
 public:
  explicit Draft(const std::string& path) : path_(path) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::file_status old = fs::status(path, error);
    if (fs::exists(old) && !fs::is_regular_file(old)) {
      throw std::runtime_error("cannot write " + path + ": it is not a regular file");
    }
    // A symbolic link stays, and its target is replaced.
    target_ = fs::exists(old) ? fs::canonical(path).string() : path;
    check(!fs::exists(old) || access(target_.c_str(), W_OK) == 0);
    name_ = format("%s.%d.new", target_.c_str(), getpid());
    file_.reset(std::fopen(name_.c_str(), "wxe"));
    check(file_ != nullptr);
    if (fs::exists(old)) fs::permissions(name_, old.permissions(), error);
  }
  ~Draft() { unlink(name_.c_str()); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  void commit(const std::string& text) {
    check(std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size());
    check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
    check(std::rename(name_.c_str(), target_.c_str()) == 0);
  }

 private:
  void check(bool succeeded) const {
    const int reason = errno;
    if (!succeeded)
      throw std::system_error(reason, std::generic_category(), "cannot write " + path_);
  }

  std::string path_, target_, name_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
};

}  // namespace

void check_replaceable(const std::string& path) { const Draft draft(path); }

void replace_file(const std::string& path, const std::string& text) { Draft(path).commit(text); }

}  // namespace bench
