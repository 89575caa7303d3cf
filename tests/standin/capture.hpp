// Stream capture, and what it forbids meanwhile.
#pragma once

#include "streams.hpp"

namespace standin {

struct Capture {
  CUstream origin;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  CUgraph graph;
  uint64_t id;
  bool spoiled = false, ended = false;
  std::vector<Work> nodes{};  // in the order of their calls, which satisfies every dependency

  [[noreturn]] void spoil(CUresult result) {
    spoiled = true;
    throw Refusal{result};
  }
};

// Each of these that refuses also spoils the captures that are the reason.

// For the calls that cuda.h terms potentially unsafe.
void refuse_if_unsafe();
void refuse_if_capturing(CUcontext context);

// These need the scheduler's lock.
void refuse_if_unsafe_locked();
// Refuses the legacy stream while a blocking stream captures.
void refuse_if_implicit(const CUstream_st& stream);
void add_node(Position& position, Work work);
// Makes the stream wait for an event, where one of the two belongs to a capture.
void join_capture(CUstream_st& stream, const Position& recorded);

}  // namespace standin
