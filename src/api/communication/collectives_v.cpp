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

// One of a call's two buffers. Its blocks last until the lock is next released.
struct Side {
  const Names& names;
  const void* data = nullptr;  // null if nothing is touched
  std::span<const Block> blocks;
  bool listed = false;  // a block for each rank, not just this rank's

  const Block& own(size_t rank) const { return blocks[listed ? rank : 0]; }
  const char* count_name() const { return listed ? names.counts : names.count; }
};

// Kept between calls, which the lock serialises.
struct Workspace {
  std::vector<Block> in_blocks, out_blocks;
  std::vector<Extent> extents;
};

Workspace& workspace() {
  static auto& kept = *new Workspace;
  return kept;
}

std::vector<Block>& blocks_for(const Names& names) {
  return &names == &in_names ? workspace().in_blocks : workspace().out_blocks;
}

Side unused(const Names& names) { return {names, nullptr, {}}; }

Side single(CollectiveCall& c, const Names& names, const void* data, size_t count) {
  check_buffer(data, checked_bytes(count, c.width(), names.count), names.buffer);
  c.call().count = count;
  std::vector<Block>& blocks = blocks_for(names);
  blocks.assign(1, {0, count});
  return {names, count > 0 ? data : nullptr, blocks};
}

Side listed(const CollectiveCall& c, const Names& names, const void* data, const size_t* counts,
            const size_t* offsets) {
  required(counts, names.counts);
  std::vector<Block>& blocks = blocks_for(names);
  blocks.resize(c.size());
  size_t total = 0;
  for (size_t rank = 0; rank < c.size(); ++rank) {
    checked_bytes(counts[rank], c.width(), names.counts);
    blocks[rank] = {counts[rank] == 0    ? 0
                    : offsets != nullptr ? offsets[rank]
                                         : total,
                    counts[rank]};
    checked_bytes(blocks[rank].offset, c.width(), names.offsets);
    checked_bytes(blocks[rank].offset + counts[rank], c.width(), names.offsets);
    total += counts[rank];
    checked_bytes(total, c.width(), names.counts);
  }
  check_buffer(data, total * c.width(), names.buffer);
  return {names, total > 0 ? data : nullptr, blocks, true};
}

uintptr_t address_of(const CollectiveCall& c, const Side& side, const Block& block) {
  return reinterpret_cast<uintptr_t>(side.data) + block.offset * c.width();
}

bool is_in_place(const CollectiveCall& c, const Side& in, const Side& out) {
  if (in.data == nullptr || out.data == nullptr) return false;
  if (in.listed && out.listed) {
    return in.data == out.data &&
           std::equal(in.blocks.begin(), in.blocks.end(), out.blocks.begin());
  }
  return address_of(c, in, in.own(c.rank())) == address_of(c, out, out.own(c.rank()));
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

// From the start of its first block to the end of its last, unless they are out of order or
// overlap.
std::optional<Extent> extent_in_order(const CollectiveCall& c, const Side& side) {
  size_t first = SIZE_MAX;
  size_t end = 0;
  for (const Block& block : side.blocks) {
    if (block.count == 0) continue;
    if (block.offset < end) return std::nullopt;
    first = std::min(first, block.offset);
    end = block.offset + block.count;
  }
  return Extent{address_of(c, side, {std::min(first, end)}), address_of(c, side, {end}), false, 0};
}

void check_overlap(CollectiveCall& c, const Side& in, const Side& out) {
  const bool in_place = c.call().in_place;
  if (in_place && c.call().operation == Operation::scatterv) return;  // nothing is written
  const std::optional<Extent> read = extent_in_order(c, in);
  const std::optional<Extent> written = extent_in_order(c, out);
  if (read && written && (in_place || read->end <= written->begin || written->end <= read->begin))
    return;
  std::vector<Extent>& extents = workspace().extents;
  extents.clear();
  for (const Side* side : {&in, &out}) {
    for (size_t i = 0; i < side->blocks.size(); ++i) {
      const Block& block = side->blocks[i];
      const bool also_output = in_place && side == &in && (out.listed || i == c.rank());
      if (block.count == 0 || also_output) continue;
      const uintptr_t begin = address_of(c, *side, block);
      extents.push_back({begin, begin + block.count * c.width(), side == &out, i});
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

void set_data(CollectiveCall& c, const Side& in, const Side& out) {
  if (!in.blocks.empty() && !out.blocks.empty() &&
      in.own(c.rank()).count != out.own(c.rank()).count) {
    fail(FERRY_ERR_INVALID, "this rank's own block has ", in.own(c.rank()).count, " elements by ",
         in.count_name(), ", but ", out.own(c.rank()).count, " by ", out.count_name());
  }
  c.call().in_place = is_in_place(c, in, out);
  check_overlap(c, in, out);
  if (in.listed) c.call().in_blocks = in.blocks;
  if (out.listed) c.call().out_blocks = out.blocks;
  c.set_buffers(in.data, const_cast<void*>(out.data));
}

}  // namespace

ferry_status ferry_scatterv(ferry_comm comm, const void* in, const size_t* in_counts,
                            const size_t* in_offsets, void* out, size_t out_count,
                            ferry_dtype dtype, int root, ferry_request* request) {
  return collective(__func__, Operation::scatterv, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    const Side all =
        c.set_root(root) ? listed(c, in_names, in, in_counts, in_offsets) : unused(in_names);
    set_data(c, all, single(c, out_names, out, out_count));
  });
}

ferry_status ferry_gatherv(ferry_comm comm, const void* in, size_t in_count, void* out,
                           const size_t* out_counts, const size_t* out_offsets, ferry_dtype dtype,
                           int root, ferry_request* request) {
  return collective(__func__, Operation::gatherv, comm, request, [&](CollectiveCall& c) {
    c.set_dtype(dtype);
    const Side all =
        c.set_root(root) ? listed(c, out_names, out, out_counts, out_offsets) : unused(out_names);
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
