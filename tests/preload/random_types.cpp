#include "random_types.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace preload_test {
namespace {

constexpr MPI_Aint unit = sizeof(short);
using Three = std::array<int, 3>;

[[maybe_unused]] std::array<MPI_Count, 3> widened(const Three& numbers) {
  return {numbers[0], numbers[1], numbers[2]};
}

MPI_Aint span_of(MPI_Datatype type) {
  MPI_Aint first = 0;
  MPI_Aint span = 0;
  MPI_Type_get_true_extent(type, &first, &span);
  return std::max(span, std::abs(extent_of(type)));
}

}  // namespace

int shorts_in(MPI_Datatype type) {
  int bytes = 0;
  MPI_Type_size(type, &bytes);
  return bytes / int{unit};
}

MPI_Aint extent_of(MPI_Datatype type) {
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(type, &lower_bound, &extent);
  return extent;
}

RandomTypes::~RandomTypes() {
  for (MPI_Datatype& type : made_) MPI_Type_free(&type);
}

MPI_Datatype RandomTypes::make(int most_shorts) {
  for (;;) {
    MPI_Datatype type = nest(dice_.between(1, 3));
    if (shorts_in(type) > most_shorts || span_of(type) > 512) continue;
    if (dice_.one_in(5)) MPI_Type_create_resized(type, 0, -span_of(type), &made_.emplace_back());
    MPI_Type_commit(&made_.back());
    return made_.back();
  }
}

// MPI libraries disagree with themselves about the bounds of a type that has an empty part, and
// about a negative extent inside another type. So only the outermost gets one.
MPI_Datatype RandomTypes::nest(int depth) {
  if (depth == 0) return MPI_SHORT;
  do {
    made_.push_back(construct(depth));
  } while (shorts_in(made_.back()) == 0);
  return made_.back();
}

MPI_Datatype RandomTypes::construct(int depth) {
  MPI_Datatype old = nest(depth - 1);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  const int count = dice_.between(1, 3);
  const int length = dice_.between(1, 3);
  const int stride = (length + dice_.between(0, 2)) * (dice_.one_in(4) ? -1 : 1);
  const MPI_Aint slack = unit * dice_.between(0, 2);
  switch (dice_.between(0, 10)) {
    case 0: MPI_Type_dup(old, &type); break;
    case 1: MPI_Type_contiguous(count, old, &type); break;
    case 2: MPI_Type_vector(count, length, stride, old, &type); break;
    case 3:
      MPI_Type_create_hvector(count, length, stride * (span_of(old) + slack), old, &type);
      break;
    case 4: MPI_Type_create_resized(old, -slack, span_of(old) + slack, &type); break;
    case 5: return subarray(old);
    case 6: return darray(old);
    default: return listed(old, depth);
  }
  return type;
}

MPI_Datatype RandomTypes::listed(MPI_Datatype old, int depth) {
  const int count = dice_.between(1, 3);
  const std::array<MPI_Datatype, 3> types = {old, nest(depth - 1), MPI_SHORT};
  const MPI_Aint step = std::max(span_of(old), span_of(types[1]));
  Three lengths{dice_.between(1, 2), dice_.between(0, 2), dice_.between(1, 2)};
  Three places{-2, dice_.between(0, 1), 3};
  std::rotate(places.begin(), places.begin() + dice_.between(0, 2), places.end());
  const std::array<MPI_Aint, 3> bytes = {places[0] * step, places[1] * step, places[2] * step};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  switch (dice_.between(0, 5)) {
    case 0: MPI_Type_indexed(count, lengths.data(), places.data(), old, &type); break;
    case 1: MPI_Type_create_hindexed(count, lengths.data(), bytes.data(), old, &type); break;
    case 2: MPI_Type_create_indexed_block(count, lengths[0], places.data(), old, &type); break;
    case 3: MPI_Type_create_hindexed_block(count, lengths[0], bytes.data(), old, &type); break;
#if MPI_VERSION >= 4
    case 4:
      MPI_Type_indexed_c(count, widened(lengths).data(), widened(places).data(), old, &type);
      break;
#endif
    default: MPI_Type_create_struct(count, lengths.data(), bytes.data(), types.data(), &type);
  }
  return type;
}

MPI_Datatype RandomTypes::subarray(MPI_Datatype old) {
  const int axes = dice_.between(1, 3);
  const int order = dice_.one_in(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  Three sizes{};
  Three lengths{};
  Three starts{};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = dice_.between(1, 4);
    lengths[axis] = dice_.between(1, sizes[axis]);
    starts[axis] = dice_.between(0, sizes[axis] - lengths[axis]);
  }
  MPI_Datatype type = MPI_DATATYPE_NULL;
#if MPI_VERSION >= 4
  if (dice_.one_in(2)) {
    MPI_Type_create_subarray_c(axes, widened(sizes).data(), widened(lengths).data(),
                               widened(starts).data(), order, old, &type);
    return type;
  }
#endif
  MPI_Type_create_subarray(axes, sizes.data(), lengths.data(), starts.data(), order, old, &type);
  return type;
}

MPI_Datatype RandomTypes::darray(MPI_Datatype old) {
  const int axes = dice_.between(1, 3);
  const int order = dice_.one_in(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  const Three ways = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
  Three sizes{};
  Three distributions{};
  Three blocks{};
  Three grid{};
  int ranks = 1;
  for (size_t axis = 0; axis < static_cast<size_t>(axes); ++axis) {
    const int way = distributions[axis] = ways[static_cast<size_t>(dice_.between(0, 2))];
    sizes[axis] = dice_.between(1, way == MPI_DISTRIBUTE_NONE ? 3 : 9);
    ranks *= grid[axis] = way == MPI_DISTRIBUTE_NONE ? 1 : dice_.between(1, 3);
    const int least = way == MPI_DISTRIBUTE_BLOCK ? (sizes[axis] - 1) / grid[axis] + 1 : 1;
    blocks[axis] = way == MPI_DISTRIBUTE_NONE || dice_.one_in(3) ? MPI_DISTRIBUTE_DFLT_DARG
                                                                 : least + dice_.between(0, 1);
  }
  const int rank = dice_.between(0, ranks - 1);
  MPI_Datatype type = MPI_DATATYPE_NULL;
#if MPI_VERSION >= 4
  if (dice_.one_in(2)) {
    MPI_Type_create_darray_c(ranks, rank, axes, widened(sizes).data(), distributions.data(),
                             blocks.data(), grid.data(), order, old, &type);
    return type;
  }
#endif
  MPI_Type_create_darray(ranks, rank, axes, sizes.data(), distributions.data(), blocks.data(),
                         grid.data(), order, old, &type);
  return type;
}

}  // namespace preload_test
