// What a call leaves to be done when it finishes: unpacking a section, and giving a message's
// count in the caller's elements. A request owns this, and the packed copies, until its wait.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "sections.hpp"

namespace ferry::fortran {

// Host memory that only grows, and is not cleared.
class PackedCopy {
 public:
  void* hold(const Array& array);
  void* data() const { return memory_.get(); }
  void release_if_large();

 private:
  std::unique_ptr<std::byte[]> memory_;
  size_t capacity_ = 0;
};

// Kept in a pool. It moves between lists, which neither allocates nor fails.
struct Unfinished {
  struct Receipt {
    ferry_message* got;
    size_t unit;
  };

  ferry_comm comm = nullptr;
  ferry_request request = nullptr;
  PackedCopy in, out;
  void* section = nullptr;  // where `out` goes, by `layout`
  OwnedLayout layout;
  std::vector<Receipt> receipts;
};

// One call's. It takes nothing from the pool unless there is something to do.
class PackedSections {
 public:
  explicit PackedSections(ferry_comm comm) : comm_(comm) {}
  PackedSections(const PackedSections&) = delete;
  PackedSections& operator=(const PackedSections&) = delete;
  ~PackedSections() {
    if (!held_.empty()) give_back();
  }

  // These three give elements that lie end to end.
  void* input(const Array& array) { return array.section ? pack(array) : array.data; }
  void* output(const Array& array) { return array.section ? receive(array) : array.data; }
  // For an output of which the call may leave parts unwritten.
  void* partial_output(const Array& array);

  void count_in_elements(ferry_message* got, size_t unit);

  // With the status of the C call, which throws if it is a failure. request is null if it blocked.
  void posted(ferry_status status, const ferry_request* request) {
    if (held_.empty()) return check(status);
    if (status != FERRY_OK || request == nullptr || *request == nullptr) return finish(status);
    leave_to(*request);
  }

  // With the status of the C call that released request.
  static void released(ferry_request request, ferry_status status);
  // For a request that is gone, and whose outcome is unknown.
  static void abandon(ferry_request request);

 private:
  Unfinished& unfinished();
  void* pack(const Array& array);
  void* receive(const Array& array);
  void leave_to(ferry_request request);
  void take_from(ferry_request request);
  void set_aside();
  void finish(ferry_status status);
  void give_back();

  ferry_comm comm_;
  std::list<Unfinished> held_;  // none or one
};

bool any_request_is_unfinished();
// Whether a request on comm has a section to unpack, which needs comm.
bool has_section_to_unpack(ferry_comm comm);
// Once no peer can reach the memory of comm's failed calls.
void free_packed_copies_of(ferry_comm comm);
// After ferry_finalize, which says whether the buffers of unfinished calls are out of reach.
void end_packing(bool out_of_reach);

}  // namespace ferry::fortran
