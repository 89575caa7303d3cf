// Stands between a reducer and a Fortran program's hooks. The reducer finishes a start hook's
// request itself, so nothing else would unpack that request's array section.
#pragma once

#include <ferry/reducer.h>

#include <vector>

namespace ferry::fortran {

class Hooks {
 public:
  explicit Hooks(const ferry_reducer_options& given) : given_(given) {}
  Hooks(const Hooks&) = delete;
  Hooks& operator=(const Hooks&) = delete;
  ~Hooks();

  // The options for a reducer, which this object must outlive.
  ferry_reducer_options options();

 private:
  static ferry_status start(void* context, ferry_bucket* bucket, ferry_request* request);
  static ferry_status end(void* context, ferry_bucket* bucket);
  static ferry_status done(void* context, const ferry_bucket* bucket);

  ferry_reducer_options given_;
  std::vector<ferry_request> left_;  // by bucket, from its start to its end
};

}  // namespace ferry::fortran
