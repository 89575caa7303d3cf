// The application's source, as a server sees it.
#pragma once

#include "base/error.hpp"
#include "training/pipes/protocol.hpp"

namespace ferry::pipes {

struct Source {
  ferry_source functions{};
  void* state = nullptr;
};

// For the source function that is running on this thread.
void set_source_error(const char* text);

// One client's copy of a source.
class SourceCopy {
 public:
  SourceCopy(const Source& source, int client) : source_(source), client_(client) {}
  ~SourceCopy();
  SourceCopy(const SourceCopy&) = delete;
  SourceCopy& operator=(const SourceCopy&) = delete;

  // Its kind is FERRY_ITEM_NOT_READY if the request must be tried again. The payload lasts until
  // the next call.
  Reply answer(const Request& request);
  // Answers with the exception being handled. An iterator repeats that until it is reset.
  Reply answer_with_failure();

 private:
  Reply open();
  Reply next();
  Reply get(uint64_t key);
  uint64_t measure();
  void reset();
  void close();

  const Source& source_;
  const int client_;
  void* copy_ = nullptr;
  bool cloned_ = false;
  uint64_t position_ = 0;
  std::optional<Reply> ending_;  // of an iterator, which is then left alone
  uint64_t known_length_ = 0;
  Failure failure_;
};

}  // namespace ferry::pipes
