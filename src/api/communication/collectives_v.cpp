// Collectives whose blocks differ in size.
#include "api/communication/collective_call.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

struct Names {
  const char* buffer;
  const char* count;
  const char* counts;
  const char* offsets;
};

constexpr Names in_names{"in", "in_count", "in_counts", "in_offsets"};
constexpr Names out_names{"out", "out_count", "out_counts", "out_offsets"};

// One of a call's two buffers.
struct Side {
  const Names& names;
  const void* data = nullptr;       // null if nothing is touched
  std::span<const Block> blocks{};  // one for each rank, if the call lists them
  Block own{};
  bool is_used = false;
  // Whether its blocks are in order and do not overlap. They then lie within `hull`.
  bool is_in_order = true;
  Block hull{};

  bool is_listed() const { return !blocks.empty(); }
  const char* count_name() const { return is_listed() ? names.counts : names.count; }
};

[[gnu::always_inline]] inline Side single(CollectiveCall& c, const Names& names, const void* data,
                                          size_t count) {
  check_buffer(data, checked_bytes(count, c.width(), names.count), names.buffer);
  c.call().count = count;
  return {names, count > 0 ? data : nullptr, {}, {0, count}, true, true, {0, count}};
}

[[gnu::always_inline]] inline Side listed(const CollectiveCall& c, const Names& names,
                                          const void* data, const size_t* counts,
                                          const size_t* offsets) {
  required(counts, names.counts);
  std::vector<Block>& blocks = &names == &in_names ? c.block_lists().in : c.block_lists().out;
  blocks.resize(c.size());
  const size_t width = c.width();
  size_t total = 0;
  size_t first = SIZE_MAX;
  size_t end = 0;
  bool is_in_order = true;
  for (size_t rank = 0; rank < c.size(); ++rank) {
    const size_t count = counts[rank];
    const size_t offset = count == 0 ? 0 : offsets != nullptr ? offsets[rank] : total;
    blocks[rank] = {offset, count};
    if (count == 0) continue;
    checked_bytes(count, width, names.counts);
    checked_bytes(offset, width, names.offsets);
    checked_bytes(offset + count, width, names.offsets);
    checked_bytes(total += count, width, names.counts);
    is_in_order &= offset >= end;
    first = std::min(first, offset);
    end = offset + count;
  }
  check_buffer(data, total * width, names.buffer);
  first = std::min(first, end);
  return {names,       total > 0 ? data : nullptr, blocks, blocks[c.rank()], true,
          is_in_order, {first, end - first}};
}

[[gnu::always_inline]] inline Extent extent_of(const CollectiveCall& c, const Side& side,
                                               Block block) {
  const uintptr_t begin = reinterpret_cast<uintptr_t>(side.data) + block.offset * c.width();
  return {begin, begin + block.count * c.width(), &side.names == &out_names, 0};
}

[[gnu::always_inline]] inline bool is_in_place(const CollectiveCall& c, const Side& in,
                                               const Side& out) {
  if (in.data == nullptr || out.data == nullptr) return false;
  if (in.is_listed() && out.is_listed()) {
    return in.data == out.data &&
           std::equal(in.blocks.begin(), in.blocks.end(), out.blocks.begin());
  }
  return extent_of(c, in, in.own).begin == extent_of(c, out, out.own).begin;
}

// `extents` are sorted.
bool reads_what_it_writes(const std::vector<Extent>& extents) {
  std::array<uintptr_t, 2> ends{};  // of what is read, and of what is written
  for (const Extent& extent : extents) {
    if (extent.begin < ends[extent.written ? 0 : 1]) return true;
    uintptr_t& end = ends[extent.written ? 1 : 0];
    end = std::max(end, extent.end);
  }
  return false;
}

// By value, so that the usual case can keep them in registers.
[[gnu::noinline]] void check_each_block(CollectiveCall& c, const Side in, const Side out) {
  static auto& extents = *new std::vector<Extent>;  // kept between calls, under the lock
  extents.clear();
  for (const Side* side : {&in, &out}) {
    const auto blocks = side->is_listed() ? side->blocks : std::span(&side->own, 1);
    for (size_t i = 0; i < blocks.size(); ++i) {
      const bool also_output =
          c.call().in_place && side == &in && (out.is_listed() || i == c.rank());
      if (blocks[i].count == 0 || also_output) continue;
      extents.emplace_back(extent_of(c, *side, blocks[i])).label = i;
    }
  }
  Extent first{};
  Extent second{};
  if (!find_conflict(extents, first, second)) return;
  if (!first.written || !second.written) refuse_overlap();
  if (Leeway& leeway = c.context().leeway; leeway.missing != nullptr) {
    if (reads_what_it_writes(extents)) refuse_overlap();
    if (std::exchange(leeway.has_noted_overlap, true)) return;
    return inform(c.context().title(c.call().operation, c.context().calls.posted + 1),
                  ": the blocks of rank ", first.label, " and rank ", second.label,
                  " overlap on rank ", c.rank(), ", which MPI's standard forbids");
  }
  fail(FERRY_ERR_INVALID, "out_offsets and out_counts make the blocks of rank ", first.label,
       " and rank ", second.label, " overlap in out");
}

[[gnu::always_inline]] inline void check_overlap(CollectiveCall& c, const Side& in,
                                                 const Side& out) {
  const bool in_place = c.call().in_place;
  if (in_place && c.call().operation == Operation::scatterv) return;  // nothing is written
  const Extent read = extent_of(c, in, in.hull);
  const Extent written = extent_of(c, out, out.hull);
  const bool are_apart = in_place || read.end <= written.begin || written.end <= read.begin;
  if (!in.is_in_order || !out.is_in_order || !are_apart) [[unlikely]]
    check_each_block(c, in, out);
}

[[gnu::always_inline]] inline void set_data(CollectiveCall& c, const Side& in, const Side& out) {
  if (in.is_used && out.is_used && in.own.count != out.own.count) [[unlikely]] {
    fail(FERRY_ERR_INVALID, "this rank's own block has ", in.own.count, " elements by ",
         in.count_name(), ", but ", out.own.count, " by ", out.count_name());
  }
  c.call().in_place = is_in_place(c, in, out);
  check_overlap(c, in, out);
  c.call().in_blocks = in.blocks;
  c.call().out_blocks = out.blocks;
  c.set_buffers(in.data, const_cast<void*>(out.data));
}

}  // namespace

ferry_status ferry_scatterv(ferry_comm comm, const void* in, const size_t* in_counts,
                            const size_t* in_offsets, void* out, size_t out_count,
                            ferry_dtype dtype, int root, ferry_request* request) {
  return collective(__func__, Operation::scatterv, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    const Side all =
        c.set_root(root) ? listed(c, in_names, in, in_counts, in_offsets) : Side{in_names};
    set_data(c, all, single(c, out_names, out, out_count));
  });
}

ferry_status ferry_gatherv(ferry_comm comm, const void* in, size_t in_count, void* out,
                           const size_t* out_counts, const size_t* out_offsets, ferry_dtype dtype,
                           int root, ferry_request* request) {
  return collective(__func__, Operation::gatherv, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    const Side all =
        c.set_root(root) ? listed(c, out_names, out, out_counts, out_offsets) : Side{out_names};
    set_data(c, single(c, in_names, in, in_count), all);
  });
}

ferry_status ferry_all_gatherv(ferry_comm comm, const void* in, size_t in_count, void* out,
                               const size_t* out_counts, const size_t* out_offsets,
                               ferry_dtype dtype, ferry_request* request) {
  return collective(__func__, Operation::all_gatherv, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    const Side all = listed(c, out_names, out, out_counts, out_offsets);
    set_data(c, single(c, in_names, in, in_count), all);
  });
}

ferry_status ferry_all_to_allv(ferry_comm comm, const void* in, const size_t* in_counts,
                               const size_t* in_offsets, void* out, const size_t* out_counts,
                               const size_t* out_offsets, ferry_dtype dtype,
                               ferry_request* request) {
  return collective(__func__, Operation::all_to_allv, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    const Side sent = listed(c, in_names, in, in_counts, in_offsets);
    set_data(c, sent, listed(c, out_names, out, out_counts, out_offsets));
  });
}

ferry_status ferry_reduce_scatterv(ferry_comm comm, const void* in, const size_t* in_counts,
                                   const size_t* in_offsets, void* out, size_t out_count,
                                   ferry_dtype dtype, ferry_op op, ferry_request* request) {
  return collective(__func__, Operation::reduce_scatterv, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    c.set_op(op, c.size());
    const Side all = listed(c, in_names, in, in_counts, in_offsets);
    for (const Block& block : all.blocks)
      c.check_whole_elements(block.count, "an entry of in_counts");
    set_data(c, all, single(c, out_names, out, out_count));
  });
}
