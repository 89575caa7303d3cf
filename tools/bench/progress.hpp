// A status line on stderr, if a person is watching it.
#pragma once

#include <cstddef>

namespace bench {

class Progress {
 public:
  Progress(bool leads, size_t cells);

  void show_next(const char* benchmark, size_t bytes);
  void clear() const;

 private:
  bool visible_;
  size_t cells_, started_ = 0;
};

}  // namespace bench
