#include "base/descriptor.hpp"

namespace ferry {

void reserve_standard_descriptors() {
  // Reading or writing an O_PATH descriptor fails just as a closed one does.
  int number = 0;
  do {
    number = open("/", O_PATH | O_CLOEXEC);
  } while (number >= 0 && number <= STDERR_FILENO);
  if (number >= 0) close(number);
}

}  // namespace ferry
