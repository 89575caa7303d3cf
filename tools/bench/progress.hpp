// A status line on stderr, if a person is watching it.
#pragma once

#include <cstddef>
#include <string>

namespace bench {

class Progress {
 public:
  Progress(bool leads, size_t cells);

  void show_next(const std::string& title);
  void clear() const;

 private:
  bool visible_;
  size_t cells_, started_ = 0;
};

}  // namespace bench
