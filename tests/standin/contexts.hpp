// Contexts, and what ties other things to their lives.
#pragma once

#include "standin.hpp"

// Never freed, so that a stale handle can be told.
struct CUctx_st {
  int device = 0;
  bool primary = false;
  int references = 0;
  std::atomic<uint64_t> id = 0;  // new for each life, and 0 between lives
};

namespace standin {

CUcontext current_context();  // refuses if there is none, or it has been destroyed

// One life of a context.
class Owner {
 public:
  explicit Owner(CUcontext context) : context_(context), id_(context->id) {}

  bool alive() const { return context_->id == id_; }

  CUcontext context() const {
    if (!alive()) fault("used a stream, event, module, function or graph of a destroyed context");
    return context_;
  }

  bool operator==(const Owner&) const = default;

 private:
  CUcontext context_;
  uint64_t id_;
};

}  // namespace standin
