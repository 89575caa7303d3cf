// A back end runs one communicator's collectives, in order. It never waits.
#pragma once

#include <functional>

#include "engine/collective.hpp"
#include "message/context.hpp"

namespace ferry {

class Backend {
 public:
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  void enqueue(Run& run) {
    run.outcome = Outcome::open;
    ++context_.calls.posted;
    queue_.push_back(run);
  }
  bool idle() const { return queue_.empty(); }
  List<Run>& queue() { return queue_; }

  // Does what it can, and returns whether anything moved. It ends the runs at the queue's front.
  virtual bool advance() = 0;
  // Ends every run, once the context has failed.
  virtual void abandon() = 0;
  virtual bool waits_for_gpu() const = 0;
  // The members that the first run is waiting for.
  virtual void for_each_awaited_rank(const std::function<void(int)>& visit) const = 0;

 protected:
  explicit Backend(Context& context) : context_(context) {}
  ~Backend() = default;

  Context& context_;
  List<Run> queue_;
};

}  // namespace ferry
