#include "packed_sections.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

namespace ferry::fortran {
namespace {

constexpr size_t largest_copy_kept = size_t{64} << 20;

struct UnfinishedPool {
  std::mutex mutex;
  std::list<Unfinished> idle;
  std::list<Unfinished> posted;
  std::list<Unfinished> failed;  // a peer may still reach these until their communicator is gone
};

// Never destroyed, because the progress thread may use a packed copy during exit.
UnfinishedPool& unfinished_pool() {
  static auto& kept = *new UnfinishedPool;
  return kept;
}

// The length of `posted`, so that most waits need not take the mutex.
std::atomic<size_t> unfinished_requests = 0;

bool returns_buffers(ferry_status status) {
  return status == FERRY_OK || status == FERRY_ERR_INVALID || status == FERRY_ERR_TRUNCATED ||
         status == FERRY_ERR_UNSUPPORTED;
}

}  // namespace

void* PackedCopy::hold(const Array& array) {
  const size_t bytes = array.count * ferry_dtype_size(array.dtype);
  if (bytes > capacity_) {
    *this = {};
    memory_.reset(new std::byte[bytes]);
    capacity_ = bytes;
  }
  return data();
}

void PackedCopy::release_if_large() {
  if (capacity_ > largest_copy_kept) *this = {};
}

Unfinished& PackedSections::unfinished() {
  if (held_.empty()) {
    UnfinishedPool& pool = unfinished_pool();
    const std::lock_guard hold(pool.mutex);
    if (pool.idle.empty()) pool.idle.emplace_back();
    held_.splice(held_.end(), pool.idle, pool.idle.begin());
    held_.front().comm = comm_;
  }
  return held_.front();
}

void* PackedSections::pack(const Array& array) {
  void* packed = unfinished().in.hold(array);
  check(ferry_pack(comm_, array.data, section_of(array).layout().get(), packed));
  return packed;
}

void* PackedSections::receive(const Array& array) {
  Unfinished& work = unfinished();
  work.section = array.data;
  work.layout = section_of(array).layout();
  return work.out.hold(array);
}

void* PackedSections::partial_output(const Array& array) {
  void* packed = output(array);
  if (array.section) check(ferry_pack(comm_, array.data, unfinished().layout.get(), packed));
  return packed;
}

void PackedSections::count_in_elements(ferry_message* got, size_t unit) {
  if (got == nullptr || unit == 1) return;
  unfinished().receipts.push_back({got, unit});
  got->count = 0;  // in case no message comes
}

void PackedSections::leave_to(ferry_request request) {
  held_.front().request = request;
  UnfinishedPool& pool = unfinished_pool();
  const std::lock_guard hold(pool.mutex);
  pool.posted.splice(pool.posted.end(), held_);
  unfinished_requests = pool.posted.size();
}

void PackedSections::take_from(ferry_request request) {
  UnfinishedPool& pool = unfinished_pool();
  const std::lock_guard hold(pool.mutex);
  const auto found = std::ranges::find(pool.posted, request, &Unfinished::request);
  if (found != pool.posted.end()) held_.splice(held_.end(), pool.posted, found);
  unfinished_requests = pool.posted.size();
}

void PackedSections::released(ferry_request request, ferry_status status) {
  PackedSections packing(nullptr);
  packing.take_from(request);
  packing.posted(status, nullptr);
}

void PackedSections::abandon(ferry_request request) {
  PackedSections packing(nullptr);
  packing.take_from(request);
  packing.set_aside();
}

void PackedSections::set_aside() {
  UnfinishedPool& pool = unfinished_pool();
  const std::lock_guard hold(pool.mutex);
  pool.failed.splice(pool.failed.end(), held_);
}

void PackedSections::finish(ferry_status status) {
  Unfinished& work = held_.front();
  for (const auto& [got, unit] : work.receipts) got->count = (got->count + unit - 1) / unit;
  if (!returns_buffers(status)) set_aside();
  check(status);
  if (work.layout) check(ferry_unpack(work.comm, work.out.data(), work.section, work.layout.get()));
}

void PackedSections::give_back() {
  Unfinished& work = held_.front();
  work.in.release_if_large();
  work.out.release_if_large();
  work.layout.reset();
  work.receipts.clear();
  UnfinishedPool& pool = unfinished_pool();
  const std::lock_guard hold(pool.mutex);
  pool.idle.splice(pool.idle.begin(), held_);
}

bool any_request_is_unfinished() { return unfinished_requests > 0; }

bool has_section_to_unpack(ferry_comm comm) {
  UnfinishedPool& pool = unfinished_pool();
  const std::lock_guard hold(pool.mutex);
  return std::ranges::any_of(
      pool.posted, [&](const Unfinished& work) { return work.comm == comm && work.layout; });
}

void free_packed_copies_of(ferry_comm comm) {
  UnfinishedPool& pool = unfinished_pool();
  const std::lock_guard hold(pool.mutex);
  pool.failed.remove_if([&](const Unfinished& work) { return work.comm == comm; });
}

void end_packing(bool out_of_reach) {
  UnfinishedPool& pool = unfinished_pool();
  const std::lock_guard hold(pool.mutex);
  pool.idle.clear();
  pool.failed.splice(pool.failed.end(), pool.posted);
  if (out_of_reach) pool.failed.clear();
  unfinished_requests = 0;
}

}  // namespace ferry::fortran
