// The collectives that reduce. Those for which there is no recipe are left to MPI.
#include <numeric>

#include "preload/operand.hpp"
#include "preload/serve.hpp"

namespace ferry::preload {
namespace {

// Copies through host memory, for elements that must be converted or a result that must be moved.
struct HostCopy {
  [[gnu::noinline]] const void* input(const void* in, size_t count) const {
    if (recipe.conversion == nullptr) return in;
    std::byte* packed = mirror.unconverted.at_least(count * type.size());
    std::byte* converted = mirror.input.scratch.at_least(count * ferry_dtype_size(recipe.dtype));
    mirror.input.packer.copy(Direction::pack, type, in, count, packed);
    recipe.conversion->to_ferry(packed, converted, count);
    return converted;
  }

  [[gnu::noinline]] std::byte* output(size_t count) const {
    return mirror.output.scratch.at_least(count * ferry_dtype_size(recipe.dtype));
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
  const Recipe& recipe;
};

class Reduction {
 public:
  // Looks only at the type and operator, because buffers and counts differ between ranks.
  [[gnu::always_inline]] Reduction(Mirror& mirror, MPI_Datatype type, MPI_Op op) : mirror_(mirror) {
    const size_t index = index_of(op);
    if (index == operators.size() || type == MPI_DATATYPE_NULL) return;
    type_ = &datatype_of(type, "datatype");
    if (type_->recipes[index].dtype != 0) recipe_ = &type_->recipes[index];
  }

  bool is_served() const { return recipe_ != nullptr; }

  // `collective` gets an input, an output, a type and an operator. This rank's result is that of
  // the inputs from `first` on, and MPI wants it at the start of recvbuf even in place.
  template <typename Collective>
  [[gnu::always_inline]] Route run(const void* sendbuf, size_t inputs, void* recvbuf,
                                   size_t outputs, size_t first, Collective collective) const {
    const void* in = sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf;
    if (!is_address(in) || !is_address(recvbuf)) [[unlikely]] {
      if (inputs > 0) check_buffer(in, *type_, sendbuf == MPI_IN_PLACE ? "recvbuf" : "sendbuf");
      if (outputs > 0) check_buffer(recvbuf, *type_, "recvbuf");
    }
    checked_bytes(inputs, sizeof(ferry_float64_int64), "count");

    const bool needs_copy = recipe_->conversion != nullptr || (in == recvbuf && first > 0);
    if (needs_copy) [[unlikely]] {
      const HostCopy host_copy{mirror_, *type_, *recipe_};
      std::byte* out = host_copy.output(outputs);
      mirror_.conclude(collective(host_copy.input(in, inputs), out, recipe_->dtype, recipe_->op));
      host_copy.deliver(out, recvbuf, outputs);
    } else {
      mirror_.conclude(collective(in, recvbuf, recipe_->dtype, recipe_->op));
    }
    return Route::ferry;
  }

 private:
  Mirror& mirror_;
  const Datatype* type_ = nullptr;
  const Recipe* recipe_ = nullptr;
};

[[gnu::always_inline]] inline Route reduce(Mirror& m, const void* sendbuf, void* recvbuf,
                                           MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                                           int root) {
  const Reduction reduction(m, datatype, op);
  if (!reduction.is_served()) return Route::mpi;
  const size_t n = checked_count(count, "count");
  const bool is_root = m.check_root(root);
  if (!is_root && sendbuf == MPI_IN_PLACE && n > 0) {
    refuse(MPI_ERR_BUFFER, "sendbuf", "can be MPI_IN_PLACE only at the root");
  }
  return reduction.run(sendbuf, n, recvbuf, is_root ? n : 0, 0,
                       [&](auto in, auto out, auto... how) {
                         return ferry_reduce(m.comm, in, out, n, how..., root, nullptr);
                       });
}

[[gnu::always_inline]] inline Route allreduce(Mirror& m, const void* sendbuf, void* recvbuf,
                                              MPI_Count count, MPI_Datatype datatype, MPI_Op op) {
  const Reduction reduction(m, datatype, op);
  if (!reduction.is_served()) return Route::mpi;
  const size_t n = checked_count(count, "count");
  return reduction.run(sendbuf, n, recvbuf, n, 0, [&](auto in, auto out, auto... how) {
    return ferry_all_reduce(m.comm, in, out, n, how..., nullptr);
  });
}

Route reduce_scatter_block(Mirror& m, const void* sendbuf, void* recvbuf, MPI_Count recvcount,
                           MPI_Datatype datatype, MPI_Op op) {
  const Reduction reduction(m, datatype, op);
  if (!reduction.is_served()) return Route::mpi;
  const size_t n = checked_count(recvcount, "recvcount");
  const size_t total = checked_bytes(n, m.size, "recvcount");
  return reduction.run(sendbuf, total, recvbuf, n, m.rank * n, [&](auto in, auto out, auto... how) {
    return ferry_reduce_scatter(m.comm, in, out, n, how..., nullptr);
  });
}

template <typename Count>
Route reduce_scatter(Mirror& m, const void* sendbuf, void* recvbuf, const Count* recvcounts,
                     MPI_Datatype datatype, MPI_Op op) {
  const Reduction reduction(m, datatype, op);
  if (!reduction.is_served()) return Route::mpi;
  const size_t total = read_counts(m, recvcounts, "recvcounts", m.input.counts);
  const size_t* counts = m.input.counts.data();
  const size_t first = std::reduce(counts, counts + m.rank);
  const size_t n = counts[m.rank];
  return reduction.run(sendbuf, total, recvbuf, n, first, [&](auto in, auto out, auto... how) {
    return ferry_reduce_scatterv(m.comm, in, counts, nullptr, out, n, how..., nullptr);
  });
}

}  // namespace
}  // namespace ferry::preload

using namespace ferry::preload;

int MPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm) {
  return serve<reduce>(MpiFunction::reduce, PMPI_Reduce, comm, sendbuf, recvbuf, count, datatype,
                       op, root);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return serve<allreduce>(MpiFunction::allreduce, PMPI_Allreduce, comm, sendbuf, recvbuf, count,
                          datatype, op);
}

int MPI_Reduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve<reduce_scatter_block>(MpiFunction::reduce_scatter_block, PMPI_Reduce_scatter_block,
                                     comm, sendbuf, recvbuf, recvcount, datatype, op);
}

int MPI_Reduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve<reduce_scatter<int>>(MpiFunction::reduce_scatter, PMPI_Reduce_scatter, comm, sendbuf,
                                    recvbuf, recvcounts, datatype, op);
}

// Some ranks may make a call with large counts and others without, so both forms must be served.
#if MPI_VERSION >= 4
int MPI_Reduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, int root, MPI_Comm comm) {
  return serve<reduce>(MpiFunction::reduce, PMPI_Reduce_c, comm, sendbuf, recvbuf, count, datatype,
                       op, root);
}

int MPI_Allreduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm comm) {
  return serve<allreduce>(MpiFunction::allreduce, PMPI_Allreduce_c, comm, sendbuf, recvbuf, count,
                          datatype, op);
}

int MPI_Reduce_scatter_block_c(const void* sendbuf, void* recvbuf, MPI_Count recvcount,
                               MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve<reduce_scatter_block>(MpiFunction::reduce_scatter_block, PMPI_Reduce_scatter_block_c,
                                     comm, sendbuf, recvbuf, recvcount, datatype, op);
}

int MPI_Reduce_scatter_c(const void* sendbuf, void* recvbuf, const MPI_Count* recvcounts,
                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve<reduce_scatter<MPI_Count>>(MpiFunction::reduce_scatter, PMPI_Reduce_scatter_c, comm,
                                          sendbuf, recvbuf, recvcounts, datatype, op);
}
#endif
