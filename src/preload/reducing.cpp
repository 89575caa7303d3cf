// The collectives that reduce. Those for which there is no recipe are left to MPI.
#include <numeric>

#include "preload/operand.hpp"
#include "preload/serve.hpp"

namespace ferry::preload {
namespace {

// With a user's operator, Ferry takes these through one rank, and MPI is faster for longer ones.
constexpr size_t longest_through_one_rank = 16 << 10;
constexpr size_t largest_users_element = 1 << 30;

// Copies through host memory, for elements that must be converted, whose gaps must not be written,
// or whose result must be moved.
struct HostCopy {
  [[gnu::noinline]] const void* input(const void* in, size_t count) const {
    if (count == 0 || (recipe.conversion == nullptr && type.plain)) return in;
    std::byte* copy = mirror.input.scratch.at_least(count * width);
    std::byte* packed =
        recipe.conversion != nullptr ? mirror.unconverted.at_least(count * type.size()) : copy;
    mirror.input.packer.copy(Direction::pack, type, in, count, packed);
    if (recipe.conversion != nullptr) recipe.conversion->to_ferry(packed, copy, count);
    return copy;
  }

  [[gnu::noinline]] std::byte* output(size_t count) const {
    return mirror.output.scratch.at_least(count * width);
  }

  [[gnu::noinline]] void deliver(std::byte* result, void* recvbuf, size_t count) const {
    if (recipe.conversion != nullptr) {
      std::byte* packed = mirror.unconverted.at_least(count * type.size());
      recipe.conversion->from_ferry(result, packed, count);
      result = packed;
    }
    mirror.output.packer.copy(Direction::unpack, type, recvbuf, count, result);
    mirror.unconverted.trim();
    mirror.input.end();
    mirror.output.end();
  }

  Mirror& mirror;
  const Datatype& type;
  Recipe recipe;
  size_t width;  // of an element as Ferry gets it
};

// The elements that a call takes from this rank and gives to it.
struct Share {
  size_t inputs, outputs;
  size_t first = 0;  // the result is that of the inputs from here on
  bool is_wanted = true;
};

class Reduction {
 public:
  // Looks only at the operator and at what the type holds: buffers, counts and even the type's
  // layout may differ between ranks.
  [[gnu::always_inline]] Reduction(Mirror& mirror, MPI_Datatype type, MPI_Op op) : mirror_(mirror) {
    const size_t index = index_of(op);
    if (type == MPI_DATATYPE_NULL || (index == operators.size() && !is_user_operator(op))) return;
    type_ = &datatype_of(type, "datatype");
    if (index < operators.size()) [[likely]] {
      recipe_ = type_->recipes[index];
    } else if (!job_has_threads && type_->size() > 0 && type_->size() <= largest_users_element) {
      unit_ = type_->size();
      recipe_ = {FERRY_BYTE, mirror.user_operator.stand_for(op, type, *type_)};
    }
  }

  bool is_served() const { return recipe_.dtype != 0; }
  bool is_served_through_one_rank(size_t count) const {
    return is_served() &&
           (recipe_.op < FERRY_FIRST_RUNTIME_VALUE || count <= longest_through_one_rank / unit_);
  }
  Handled leave_to_mpi(MPI_Count count) const {
    return {Route::mpi,
            type_ != nullptr && count > 0 ? static_cast<size_t>(count) * type_->size() : 0};
  }
  // Of Ferry's elements in one of the program's.
  size_t unit() const { return unit_; }

  // `collective` gets an input, an output, a type and an operator. MPI wants the result at the
  // start of recvbuf even in place.
  template <typename Collective>
  [[gnu::always_inline]] Handled run(const void* sendbuf, void* recvbuf, Share share,
                                     Collective collective) const {
    if (share.inputs == 0) return nothing_to_do;
    const void* in = sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf;
    const size_t wanted = share.is_wanted ? share.outputs : 0;
    if (!is_address(in) || !is_address(recvbuf)) [[unlikely]] {
      check_buffer(in, *type_, sendbuf == MPI_IN_PLACE ? "recvbuf" : "sendbuf");
      if (wanted > 0) check_buffer(recvbuf, *type_, "recvbuf");
    }
    checked_bytes(share.inputs, std::max(sizeof(ferry_float64_int64), unit_), "count");
    const size_t width = type_->size();
    const bool overlaps =
        Span::of(in, share.inputs * width).overlaps(Span::of(recvbuf, wanted * width));
    if (overlaps && sendbuf != MPI_IN_PLACE) [[unlikely]]
      mirror_.departure = buffers_overlap;

    if (recipe_.conversion != nullptr || !type_->plain || !share.is_wanted ||
        (overlaps && (in != recvbuf || share.first > 0))) [[unlikely]] {
      const HostCopy host_copy{mirror_, *type_, recipe_, unit_ * ferry_dtype_size(recipe_.dtype)};
      std::byte* out = host_copy.output(share.outputs);
      mirror_.conclude(
          collective(host_copy.input(in, share.inputs), out, recipe_.dtype, recipe_.op));
      host_copy.deliver(out, recvbuf, wanted);
    } else {
      mirror_.run(recvbuf, in, wanted * width,
                  [&] { return collective(in, recvbuf, recipe_.dtype, recipe_.op); });
    }
    return {Route::ferry, share.inputs * type_->size()};
  }

 private:
  Mirror& mirror_;
  const Datatype* type_ = nullptr;
  Recipe recipe_;
  size_t unit_ = 1;
};

[[gnu::always_inline]] inline Handled reduce(Mirror& m, const void* sendbuf, void* recvbuf,
                                             MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                                             int root, MPI_Comm /*comm*/) {
  const Reduction reduction(m, datatype, op);
  if (!reduction.is_served_through_one_rank(static_cast<size_t>(count)))
    return reduction.leave_to_mpi(count);
  const size_t n = checked_count(count, "count");
  const bool is_root = m.check_root(root);
  if (!is_root && sendbuf == MPI_IN_PLACE && n > 0) {
    refuse(MPI_ERR_BUFFER, "sendbuf", "can be MPI_IN_PLACE only at the root");
  }
  return reduction.run(sendbuf, recvbuf, {n, is_root ? n : 0}, [&](auto in, auto out, auto... how) {
    return ferry_reduce(m.comm, in, out, n * reduction.unit(), how..., root, nullptr);
  });
}

// One whose output is as large as its input on every rank.
template <auto Collective>
[[gnu::always_inline]] inline Handled reduce_for_all(Mirror& m, const void* sendbuf, void* recvbuf,
                                                     MPI_Count count, MPI_Datatype datatype,
                                                     MPI_Op op, MPI_Comm /*comm*/) {
  const Reduction reduction(m, datatype, op);
  if (!reduction.is_served()) return reduction.leave_to_mpi(count);
  const size_t n = checked_count(count, "count");
  // Ferry would give rank 0 the identity, where MPI leaves its recvbuf alone.
  const bool is_wanted = Collective != ferry_exscan || m.rank > 0;
  return reduction.run(sendbuf, recvbuf, {n, n, 0, is_wanted}, [&](auto in, auto out, auto... how) {
    return Collective(m.comm, in, out, n * reduction.unit(), how..., nullptr);
  });
}

Handled reduce_scatter_block(Mirror& m, const void* sendbuf, void* recvbuf, MPI_Count recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm /*comm*/) {
  const Reduction reduction(m, datatype, op);
  const size_t n = checked_count(recvcount, "recvcount");
  const size_t total = checked_bytes(n, m.size, "recvcount");
  if (!reduction.is_served_through_one_rank(total))
    return reduction.leave_to_mpi(static_cast<MPI_Count>(total));
  return reduction.run(
      sendbuf, recvbuf, {total, n, m.rank * n}, [&](auto in, auto out, auto... how) {
        return ferry_reduce_scatter(m.comm, in, out, n * reduction.unit(), how..., nullptr);
      });
}

template <typename Count>
Handled reduce_scatter(Mirror& m, const void* sendbuf, void* recvbuf, const Count* recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm /*comm*/) {
  const Reduction reduction(m, datatype, op);
  std::vector<size_t>& counts = m.input.counts;
  const size_t total = read_counts(m, recvcounts, "recvcounts", counts);
  if (!reduction.is_served_through_one_rank(total))
    return reduction.leave_to_mpi(static_cast<MPI_Count>(total));
  const Share share{total, counts[m.rank], std::reduce(counts.data(), &counts[m.rank])};
  for (size_t& count : counts) count *= reduction.unit();
  return reduction.run(sendbuf, recvbuf, share, [&](auto in, auto out, auto... how) {
    return ferry_reduce_scatterv(m.comm, in, counts.data(), nullptr, out, counts[m.rank], how...,
                                 nullptr);
  });
}

}  // namespace

void serve_reducing(Core& core) {
  FERRY_SERVE(Reduce, reduce);
  FERRY_SERVE(Allreduce, reduce_for_all<ferry_all_reduce>);
  FERRY_SERVE(Scan, reduce_for_all<ferry_scan>);
  FERRY_SERVE(Exscan, reduce_for_all<ferry_exscan>);
  FERRY_SERVE(Reduce_scatter_block, reduce_scatter_block);
  FERRY_SERVE(Reduce_scatter, reduce_scatter);
}

}  // namespace ferry::preload
