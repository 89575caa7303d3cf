#include "collective.hpp"

#include <algorithm>
#include <sstream>

namespace ranks {
namespace {

constexpr Shape one = Shape::one_block;
constexpr Shape each = Shape::block_per_rank;

// Other ranks pass NULL for arrays that only the root uses.
const size_t* array_or_null(const std::vector<size_t>& values) {
  return values.empty() ? nullptr : values.data();
}

}  // namespace

const std::array<Traits, 15> all_collectives = {{
    {Kind::broadcast, "broadcast", one, one, Root::sends, false, false},
    {Kind::scatter, "scatter", each, one, Root::sends, false, false},
    {Kind::scatterv, "scatterv", each, one, Root::sends, true, false},
    {Kind::gather, "gather", one, each, Root::receives, false, false},
    {Kind::gatherv, "gatherv", one, each, Root::receives, true, false},
    {Kind::all_gather, "all_gather", one, each, Root::none, false, false},
    {Kind::all_gatherv, "all_gatherv", one, each, Root::none, true, false},
    {Kind::all_to_all, "all_to_all", each, each, Root::none, false, false},
    {Kind::all_to_allv, "all_to_allv", each, each, Root::none, true, false},
    {Kind::reduce, "reduce", one, one, Root::receives, false, true},
    {Kind::all_reduce, "all_reduce", one, one, Root::none, false, true},
    {Kind::reduce_scatter, "reduce_scatter", each, one, Root::none, false, true},
    {Kind::reduce_scatterv, "reduce_scatterv", each, one, Root::none, true, true},
    {Kind::scan, "scan", one, one, Root::none, false, true},
    {Kind::exscan, "exscan", one, one, Root::none, false, true},
}};

Collective::Collective(ferry_comm comm, const Call& call)
    : comm_(comm),
      call_(call),
      traits_(all_collectives.at(static_cast<size_t>(call.kind))),
      rank_(ferry_rank(comm)),
      size_(ferry_size(comm)),
      width_(ferry_dtype_size(call.dtype)) {
  // So that data left over from another call is never right.
  call_.seed = mix(call.seed, call.count, call.kind, call.root, call.in_place, call.shift);
  const bool is_root = rank_ == call.root;
  if (is_root || traits_.root != Root::sends) in_blocks_ = lay_out(traits_.in, true);
  if (is_root || traits_.root != Root::receives) out_blocks_ = lay_out(traits_.out, false);

  const bool asked = call.in_place == InPlace::everywhere ||
                     (call.in_place == InPlace::odd_ranks && rank_ % 2 == 1);
  const bool possible = is_root || traits_.root == Root::none || call.kind == Kind::reduce;
  if (call.kind == Kind::broadcast || (asked && possible)) {
    place_together();
  } else {
    place_apart();
  }
}

size_t Collective::block_count(int from, int to) const {
  if (!traits_.uneven) return call_.count;
  if (traits_.in == one) to = from;
  if (traits_.out == one) from = to;
  if (from == call_.idle_rank || to == call_.idle_rank) return 0;
  // In place, a pair's two blocks share their memory.
  if (call_.in_place != InPlace::nowhere && from > to) std::swap(from, to);
  const uint64_t random = mix(call_.seed, static_cast<uint64_t>(from), to);
  if (random % 5 == 0) return 0;
  return random % 5 < 3 ? call_.count : mix(random) % (call_.count + 1);
}

Collective::Blocks Collective::lay_out(Shape shape, bool sending) const {
  const Offsets style = traits_.uneven && shape == each ? call_.offsets : Offsets::packed;
  const size_t n = shape == each ? static_cast<size_t>(size_) : 1;
  Blocks blocks{std::vector<size_t>(n), std::vector<size_t>(n)};
  for (size_t step = 0; step < n; ++step) {
    const size_t i = style == Offsets::reversed ? n - 1 - step : step;
    const int peer = static_cast<int>(i);
    if (style == Offsets::gapped) blocks.extent += 1 + i % 3;
    blocks.offsets[i] = blocks.extent;
    blocks.counts[i] = sending ? block_count(rank_, peer) : block_count(peer, rank_);
    blocks.extent += blocks.counts[i];
  }
  return blocks;
}

void Collective::write_inputs(uint8_t* target) const {
  for (size_t block = 0; block < in_blocks_.counts.size(); ++block) {
    uint8_t* start = target + in_blocks_.offsets[block] * width_;
    const size_t count = in_blocks_.counts[block];
    if (traits_.reduces) {
      Reduction{call_.dtype, call_.op, mix(call_.seed, block)}.write_input(start, count, rank_);
    } else {
      write_pattern(start, count * width_, mix(call_.seed, block, rank_));
    }
  }
}

void Collective::write_results(uint8_t* target) const {
  const uint64_t stream = mix(call_.seed, traits_.in == each ? static_cast<uint64_t>(rank_) : 0);
  const int contributors = call_.kind == Kind::scan     ? rank_ + 1
                           : call_.kind == Kind::exscan ? rank_
                                                        : size_;
  for (size_t block = 0; block < out_blocks_.counts.size(); ++block) {
    uint8_t* start = target + out_blocks_.offsets[block] * width_;
    const size_t count = out_blocks_.counts[block];
    if (traits_.reduces) {
      Reduction{call_.dtype, call_.op, stream}.write_result(start, count, contributors);
    } else {
      const size_t sender = traits_.out == each ? block : static_cast<size_t>(call_.root);
      const uint64_t source_block = traits_.in == each ? static_cast<uint64_t>(rank_) : 0;
      write_pattern(start, count * width_, mix(call_.seed, source_block, sender));
    }
  }
}

void Collective::place_together() {
  const auto own = static_cast<size_t>(rank_);
  const size_t in_start = traits_.in < traits_.out ? out_blocks_.offsets[own] * width_ : 0;
  const size_t out_start = traits_.out < traits_.in ? in_blocks_.offsets[own] * width_ : 0;
  expected_out_ = blank(std::max(in_blocks_.extent, out_blocks_.extent) * width_);
  write_inputs(expected_out_.data() + in_start);
  out_.emplace(expected_out_, call_.memory, call_.shift);
  write_results(expected_out_.data() + out_start);
  in_data_ = out_->data(in_start);
  out_data_ = out_->data(out_start);
}

void Collective::place_apart() {
  expected_in_ = blank(in_blocks_.extent * width_);
  write_inputs(expected_in_.data());
  in_data_ = in_.emplace(expected_in_, call_.memory, call_.shift).data();
  expected_out_ = blank(out_blocks_.extent * width_);
  out_data_ = out_.emplace(expected_out_, call_.memory, 3 * call_.shift).data();
  write_results(expected_out_.data());
}

ferry_status Collective::post(ferry_request* request) {
  ferry_op op = call_.op;
  if (call_.op == scaled_sum) expect_ok(ferry_op_scaled_sum(test_scale, &op));
  Blocks in = in_blocks_;
  Blocks out = out_blocks_;
  if (call_.offsets == Offsets::null) in.offsets = out.offsets = {};
  const ferry_status status = dispatch(in, out, op, request);
  for (std::vector<size_t>* array : {&in.counts, &in.offsets, &out.counts, &out.offsets}) {
    std::fill(array->begin(), array->end(), SIZE_MAX / 3);
  }
  if (call_.op == scaled_sum) expect_ok(ferry_op_destroy(op));
  return status;
}

ferry_status Collective::dispatch(const Blocks& in, const Blocks& out, ferry_op op,
                                  ferry_request* request) const {
  const size_t* in_counts = array_or_null(in.counts);
  const size_t* in_offsets = array_or_null(in.offsets);
  const size_t* out_counts = array_or_null(out.counts);
  const size_t* out_offsets = array_or_null(out.offsets);
  const size_t count = call_.count;
  const ferry_dtype dtype = call_.dtype;
  const int root = call_.root;
  switch (call_.kind) {
    case Kind::broadcast: return ferry_broadcast(comm_, out_data_, count, dtype, root, request);
    case Kind::scatter:
      return ferry_scatter(comm_, in_data_, out_data_, count, dtype, root, request);
    case Kind::scatterv:
      return ferry_scatterv(comm_, in_data_, in_counts, in_offsets, out_data_, out.extent, dtype,
                            root, request);
    case Kind::gather: return ferry_gather(comm_, in_data_, out_data_, count, dtype, root, request);
    case Kind::gatherv:
      return ferry_gatherv(comm_, in_data_, in.extent, out_data_, out_counts, out_offsets, dtype,
                           root, request);
    case Kind::all_gather:
      return ferry_all_gather(comm_, in_data_, out_data_, count, dtype, request);
    case Kind::all_gatherv:
      return ferry_all_gatherv(comm_, in_data_, in.extent, out_data_, out_counts, out_offsets,
                               dtype, request);
    case Kind::all_to_all:
      return ferry_all_to_all(comm_, in_data_, out_data_, count, dtype, request);
    case Kind::all_to_allv:
      return ferry_all_to_allv(comm_, in_data_, in_counts, in_offsets, out_data_, out_counts,
                               out_offsets, dtype, request);
    case Kind::reduce:
      return ferry_reduce(comm_, in_data_, out_data_, count, dtype, op, root, request);
    case Kind::all_reduce:
      return ferry_all_reduce(comm_, in_data_, out_data_, count, dtype, op, request);
    case Kind::reduce_scatter:
      return ferry_reduce_scatter(comm_, in_data_, out_data_, count, dtype, op, request);
    case Kind::reduce_scatterv:
      return ferry_reduce_scatterv(comm_, in_data_, in_counts, in_offsets, out_data_, out.extent,
                                   dtype, op, request);
    case Kind::scan: return ferry_scan(comm_, in_data_, out_data_, count, dtype, op, request);
    case Kind::exscan: return ferry_exscan(comm_, in_data_, out_data_, count, dtype, op, request);
  }
  throw std::logic_error("unknown collective");
}

std::string Collective::describe() const {
  std::ostringstream text;
  text << traits_.name << " at rank " << rank_ << " of " << size_ << " (count " << call_.count
       << ", dtype " << call_.dtype << ", op " << call_.op << ", root " << call_.root
       << (in_ ? "" : ", in place") << ", offsets " << static_cast<int>(call_.offsets) << ", shift "
       << call_.shift << ")";
  return text.str();
}

void Collective::verify(ferry_status status, Where where) const {
  if (status != FERRY_OK) return report_failure(describe() + ": " + ferry_last_error(), where);
  const std::string output = out_->difference(expected_out_);
  if (!output.empty()) report_failure(describe() + ": output: " + output, where);
  const std::string input = in_ ? in_->difference(expected_in_) : "";
  if (!input.empty()) report_failure(describe() + ": input: " + input, where);
}

void check_blocking(ferry_comm comm, const Call& call, Where where) {
  Collective collective(comm, call);
  collective.verify(collective.post(nullptr), where);
}

void check_nonblocking(ferry_comm comm, const Call& call, Where where) {
  check_outstanding(comm, {call}, where);
}

void check_outstanding(ferry_comm comm, const std::vector<Call>& calls, Where where) {
  const size_t n = calls.size();
  std::vector<Collective> collectives;
  collectives.reserve(n);
  for (const Call& call : calls) collectives.emplace_back(comm, call);
  std::vector<ferry_request> requests(n);
  for (size_t i = 0; i < n; ++i) expect_ok(collectives[i].post(&requests[i]), where);
  for (size_t step = 0; step < n; ++step) {
    const size_t i = ferry_rank(comm) % 2 == 0 ? n - 1 - step : step;
    collectives[i].verify(ferry_wait(&requests[i]), where);
    if (requests[i]) report_failure("ferry_wait left its request set", where);
  }
}

Call random_call(uint64_t seed, int ranks, size_t largest_bytes) {
  uint64_t draws = 0;
  const auto below = [&](uint64_t limit) { return mix(seed, ++draws) % limit; };
  Call call{.kind = all_collectives[below(all_collectives.size())].kind, .seed = seed};
  do {
    call.dtype = FERRY_BYTE + static_cast<int>(below(FERRY_FLOAT8_E5M2));
    call.op = below(11) == 0 ? scaled_sum : FERRY_SUM + static_cast<int>(below(10));
  } while (!applies(call.op, call.dtype));
  const size_t width = ferry_dtype_size(call.dtype);
  call.count = below((largest_bytes >> below(14)) / width + 2);
  call.root = static_cast<int>(below(static_cast<uint64_t>(ranks)));
  call.in_place = static_cast<InPlace>(below(3));
  call.offsets = static_cast<Offsets>(below(4));
  call.shift = below(3) * width;
  return call;
}

}  // namespace ranks
