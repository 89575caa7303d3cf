#include "staging.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

namespace ferry::fortran {
namespace {

constexpr size_t largest_copy_kept = size_t{64} << 20;

struct StagingPool {
  std::mutex mutex;
  std::list<Unfinished> idle;
  std::list<Unfinished> posted;
  std::list<Unfinished> failed;  // a peer may still reach these until their communicator is gone
};

// Never destroyed, because the progress thread may use a packed copy during exit.
StagingPool& staging_pool() {
  static auto& kept = *new StagingPool;
  return kept;
}

// The length of `posted`, so that most waits need not take the mutex.
std::atomic<size_t> staged_requests = 0;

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

Unfinished& Staging::unfinished() {
  if (held_.empty()) {
    StagingPool& pool = staging_pool();
    const std::lock_guard hold(pool.mutex);
    if (pool.idle.empty()) pool.idle.emplace_back();
    held_.splice(held_.end(), pool.idle, pool.idle.begin());
    held_.front().comm = comm_;
  }
  return held_.front();
}

void* Staging::pack(const Array& array) {
  void* packed = unfinished().in.hold(array);
  check(ferry_pack(comm_, array.data, section_of(array).layout().get(), packed));
  return packed;
}

void* Staging::receive(const Array& array) {
  Unfinished& work = unfinished();
  work.section = array.data;
  work.layout = section_of(array).layout();
  return work.out.hold(array);
}

void* Staging::partial_output(const Array& array) {
  void* packed = output(array);
  if (array.section) check(ferry_pack(comm_, array.data, unfinished().layout.get(), packed));
  return packed;
}

void Staging::count_in_elements(ferry_message* got, size_t unit) {
  if (got == nullptr || unit == 1) return;
  unfinished().receipts.push_back({got, unit});
  got->count = 0;  // in case no message comes
}

void Staging::leave_to(ferry_request request) {
  held_.front().request = request;
  StagingPool& pool = staging_pool();
  const std::lock_guard hold(pool.mutex);
  pool.posted.splice(pool.posted.end(), held_);
  staged_requests = pool.posted.size();
}

void Staging::take_from(ferry_request request) {
  StagingPool& pool = staging_pool();
  const std::lock_guard hold(pool.mutex);
  const auto found = std::ranges::find(pool.posted, request, &Unfinished::request);
  if (found != pool.posted.end()) held_.splice(held_.end(), pool.posted, found);
  staged_requests = pool.posted.size();
}

void Staging::released(ferry_request request, ferry_status status) {
  Staging staging(nullptr);
  staging.take_from(request);
  staging.posted(status, nullptr);
}

void Staging::abandon(ferry_request request) {
  Staging staging(nullptr);
  staging.take_from(request);
  staging.set_aside();
}

void Staging::set_aside() {
  StagingPool& pool = staging_pool();
  const std::lock_guard hold(pool.mutex);
  pool.failed.splice(pool.failed.end(), held_);
}

void Staging::finish(ferry_status status) {
  Unfinished& work = held_.front();
  for (const auto& [got, unit] : work.receipts) got->count = (got->count + unit - 1) / unit;
  if (!returns_buffers(status)) set_aside();
  check(status);
  if (work.layout) check(ferry_unpack(work.comm, work.out.data(), work.section, work.layout.get()));
}

void Staging::give_back() {
  Unfinished& work = held_.front();
  work.in.release_if_large();
  work.out.release_if_large();
  work.layout.reset();
  work.receipts.clear();
  StagingPool& pool = staging_pool();
  const std::lock_guard hold(pool.mutex);
  pool.idle.splice(pool.idle.begin(), held_);
}

bool any_request_is_staged() { return staged_requests > 0; }

bool has_section_to_unpack(ferry_comm comm) {
  StagingPool& pool = staging_pool();
  const std::lock_guard hold(pool.mutex);
  return std::ranges::any_of(
      pool.posted, [&](const Unfinished& work) { return work.comm == comm && work.layout; });
}

void free_staging_of(ferry_comm comm) {
  StagingPool& pool = staging_pool();
  const std::lock_guard hold(pool.mutex);
  pool.failed.remove_if([&](const Unfinished& work) { return work.comm == comm; });
}

void end_staging(bool out_of_reach) {
  StagingPool& pool = staging_pool();
  const std::lock_guard hold(pool.mutex);
  pool.idle.clear();
  pool.failed.splice(pool.failed.end(), pool.posted);
  if (out_of_reach) pool.failed.clear();
  staged_requests = 0;
}

}  // namespace ferry::fortran
