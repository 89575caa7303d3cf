// Packs array sections for a call. When the call finishes, it unpacks them and converts message
// counts to the caller's elements. A request owns this work, and the packed copies, until its wait.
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

// The work that is left for the end of one call. It is pooled, and is spliced between lists, which
// neither allocates nor fails.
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

// The packed sections of one call. It takes nothing from the pool unless there is something to do.
class PackedSections {
 public:
  explicit PackedSections(ferry_comm comm) : comm_(comm) {}
  PackedSections(const PackedSections&) = delete;
  PackedSections& operator=(const PackedSections&) = delete;
  ~PackedSections() {
    if (!held_.empty()) give_back();
  }

  // These three return contiguous elements: the array itself, or a packed copy.
  void* input(const Array& array) { return array.section ? pack(array) : array.data; }
  void* output(const Array& array) { return array.section ? receive(array) : array.data; }
  // For an output of which the call may leave parts unwritten.
  void* partial_output(const Array& array);

  void count_in_elements(ferry_message* got, size_t unit);

  // Takes the status of the C call, and throws if it is a failure. `request` is null for a blocking
  // call.
  void posted(ferry_status status, const ferry_request* request) {
    if (held_.empty()) return check(status);
    if (status != FERRY_OK || request == nullptr || *request == nullptr) return finish(status);
    leave_to(*request);
  }

  // Finishes a request's work, given the status of the C call that released the request.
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
// Call this once no peer can reach the memory of comm's failed calls.
void free_packed_copies_of(ferry_comm comm);
// Call this after ferry_finalize, whose status says whether peers can still reach the buffers of
// unfinished calls.
void end_packing(bool out_of_reach);

}  // namespace ferry::fortran
