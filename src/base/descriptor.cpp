#include "base/descriptor.hpp"

#include <fcntl.h>

#include <cerrno>

namespace ferry {

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0 || number > STDERR_FILENO) return;
  number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int cause = errno;
  close(number);
  errno = cause;
}

void reserve_standard_descriptors() {
  // Reading or writing an O_PATH descriptor fails just as a closed one does.
  int number = 0;
  do {
    number = open("/", O_PATH | O_CLOEXEC);
  } while (number >= 0 && number <= STDERR_FILENO);
  if (number >= 0) close(number);
}

}  // namespace ferry
