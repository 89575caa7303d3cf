// The collectives that reduce. Those for which there is no recipe are left to MPI.
#include <numeric>

#include "preload/operand.hpp"
#include "preload/serve.hpp"

namespace ferry::preload {
namespace {

class Reduction {
 public:
  // Describes it without looking at a buffer or a count, which differ between ranks.
  Reduction(Mirror& mirror, MPI_Datatype type, MPI_Op op) : mirror_(mirror) {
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
    const bool in_place = sendbuf == MPI_IN_PLACE;
    const void* in = in_place ? recvbuf : sendbuf;
    if (inputs > 0) check_buffer(in, *type_, in_place ? "recvbuf" : "sendbuf");
    if (outputs > 0) check_buffer(recvbuf, *type_, "recvbuf");
    checked_bytes(inputs, sizeof(ferry_float64_int64), "count");

    const bool staged = recipe_->conversion != nullptr || (in == recvbuf && first > 0);
    if (staged) [[unlikely]]
      in = stage_input(in, inputs);
    void* out = staged ? stage_output(outputs) : recvbuf;
    mirror_.conclude(collective(in, out, recipe_->dtype, recipe_->op));
    if (staged) [[unlikely]]
      deliver(static_cast<std::byte*>(out), recvbuf, outputs);
    return Route::ferry;
  }

 private:
  const void* stage_input(const void* in, size_t count) const {
    if (recipe_->conversion == nullptr) return in;
    std::byte* packed = mirror_.unconverted.at_least(count * type_->size());
    std::byte* converted = mirror_.input.scratch.at_least(count * ferry_dtype_size(recipe_->dtype));
    mirror_.packer.copy(Direction::pack, *type_, in, count, packed);
    recipe_->conversion->to_ferry(packed, converted, count);
    return converted;
  }

  void* stage_output(size_t count) const {
    return mirror_.output.scratch.at_least(count * ferry_dtype_size(recipe_->dtype));
  }

  void deliver(std::byte* result, void* recvbuf, size_t count) const {
    if (recipe_->conversion != nullptr) {
      std::byte* packed = mirror_.unconverted.at_least(count * type_->size());
      recipe_->conversion->from_ferry(result, packed, count);
      result = packed;
    }
    mirror_.packer.copy(Direction::unpack, *type_, recvbuf, count, result);
    for (Scratch* used : {&mirror_.unconverted, &mirror_.input.scratch, &mirror_.output.scratch}) {
      used->trim();
    }
  }

  Mirror& mirror_;
  const Datatype* type_ = nullptr;
  const Recipe* recipe_ = nullptr;
};

Route reduce(Mirror& m, const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
             MPI_Op op, int root) {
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

Route allreduce(Mirror& m, const void* sendbuf, void* recvbuf, MPI_Count count,
                MPI_Datatype datatype, MPI_Op op) {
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
  return serve(Call::reduce, PMPI_Reduce, reduce, comm, sendbuf, recvbuf, count, datatype, op,
               root);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return serve(Call::allreduce, PMPI_Allreduce, allreduce, comm, sendbuf, recvbuf, count, datatype,
               op);
}

int MPI_Reduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve(Call::reduce_scatter_block, PMPI_Reduce_scatter_block, reduce_scatter_block, comm,
               sendbuf, recvbuf, recvcount, datatype, op);
}

int MPI_Reduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve(Call::reduce_scatter, PMPI_Reduce_scatter, reduce_scatter<int>, comm, sendbuf,
               recvbuf, recvcounts, datatype, op);
}

// One rank's call with large counts may meet another's without, so both forms must be served.
#if MPI_VERSION >= 4
int MPI_Reduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, int root, MPI_Comm comm) {
  return serve(Call::reduce, PMPI_Reduce_c, reduce, comm, sendbuf, recvbuf, count, datatype, op,
               root);
}

int MPI_Allreduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm comm) {
  return serve(Call::allreduce, PMPI_Allreduce_c, allreduce, comm, sendbuf, recvbuf, count,
               datatype, op);
}

int MPI_Reduce_scatter_block_c(const void* sendbuf, void* recvbuf, MPI_Count recvcount,
                               MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve(Call::reduce_scatter_block, PMPI_Reduce_scatter_block_c, reduce_scatter_block, comm,
               sendbuf, recvbuf, recvcount, datatype, op);
}

int MPI_Reduce_scatter_c(const void* sendbuf, void* recvbuf, const MPI_Count* recvcounts,
                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve(Call::reduce_scatter, PMPI_Reduce_scatter_c, reduce_scatter<MPI_Count>, comm,
               sendbuf, recvbuf, recvcounts, datatype, op);
}
#endif
