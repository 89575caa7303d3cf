#include "store/deadline.hpp"

#include <condition_variable>
#include <mutex>

namespace ferry {

void Deadline::sleep(Duration duration) const {
  std::mutex mutex;
  std::unique_lock hold(mutex);
  std::condition_variable_any().wait_for(hold, stop_, std::min(duration, left()),
                                         [] { return false; });
}

}  // namespace ferry
