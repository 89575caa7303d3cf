#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <utility>

namespace ferry {

// Owns a file descriptor. It is never 0, 1 or 2, because a program that has closed its standard
// streams may still write to them.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {
    if (number < 0 || number > STDERR_FILENO) return;
    number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(number);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) close(number_);
  }

  int get() const { return number_; }
  bool valid() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Fills those of 0, 1 and 2 that are closed, so that no other library's descriptor lands there.
void reserve_standard_descriptors();

}  // namespace ferry
