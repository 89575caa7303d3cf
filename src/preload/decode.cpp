#include "preload/decode.hpp"

#include <algorithm>
#include <span>

#include "preload/errors.hpp"

namespace ferry::preload {
namespace {

using Numbers = std::span<const ptrdiff_t>;

// MPI 4's older calls refuse a type that was made with large counts.
#if MPI_VERSION >= 4
using Length = MPI_Count;
#else
using Length = int;
#endif

struct Envelope {
  Length integers = 0, addresses = 0, large_counts = 0, types = 0;
  int combiner = MPI_COMBINER_NAMED;

  explicit Envelope(MPI_Datatype type) {
#if MPI_VERSION >= 4
    PMPI_Type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &combiner);
#else
    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
  }
};

size_t as_size(ptrdiff_t number) { return static_cast<size_t>(number); }

// The arguments of the constructor that made a type, to be taken in that constructor's order.
class Contents {
 public:
  Contents(MPI_Datatype type, const Envelope& envelope) : types_(as_size(envelope.types)) {
    std::vector<int> integers(as_size(envelope.integers));
    std::vector<MPI_Aint> addresses(as_size(envelope.addresses));
    std::vector<MPI_Count> large_counts(as_size(envelope.large_counts));
#if MPI_VERSION >= 4
    PMPI_Type_get_contents_c(type, envelope.integers, envelope.addresses, envelope.large_counts,
                             envelope.types, integers.data(), addresses.data(), large_counts.data(),
                             types_.data());
#else
    PMPI_Type_get_contents(type, envelope.integers, envelope.addresses, envelope.types,
                           integers.data(), addresses.data(), types_.data());
#endif
    const int before_large_counts = envelope.combiner == MPI_COMBINER_SUBARRAY ? 1
                                    : envelope.combiner == MPI_COMBINER_DARRAY ? 3
                                                                               : 0;
    numbers_.assign(integers.begin(), integers.end());
    numbers_.insert(numbers_.begin() + before_large_counts, large_counts.begin(),
                    large_counts.end());
    numbers_.insert(numbers_.end(), addresses.begin(), addresses.end());
  }
  ~Contents() {
    for (MPI_Datatype& type : types_) {
      if (!is_predefined(combiner_of(type))) PMPI_Type_free(&type);
    }
  }
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;

  Numbers take(size_t count) { return Numbers(numbers_).subspan((taken_ += count) - count, count); }
  ptrdiff_t take() { return take(1)[0]; }
  size_t take_size() { return as_size(take()); }
  MPI_Datatype type(size_t index = 0) const { return types_[index]; }

 private:
  std::vector<ptrdiff_t> numbers_;
  size_t taken_ = 0;
  std::vector<MPI_Datatype> types_;
};

struct Element {
  explicit Element(MPI_Datatype type) : shape(shape_of(type)), extent(extent_of(type)) {}
  Shape times(ptrdiff_t count) const { return shape.repeated(as_size(count), extent); }

  Shape shape;
  ptrdiff_t extent;
};

// The only gap inside a predefined type is between a pair's value and its int.
Shape predefined_shape(MPI_Datatype type) {
  int size = 0;
  MPI_Aint first = 0;
  MPI_Aint span = 0;
  PMPI_Type_size(type, &size);
  PMPI_Type_get_true_extent(type, &first, &span);
  if (span <= size || size == 0) return Shape::of_run(as_size(size));
  Shape pair = Shape::of_run(as_size(size) - sizeof(int));
  pair.append(Shape::of_run(sizeof(int)), span - ptrdiff_t{sizeof(int)});
  return pair;
}

enum class Unit { elements, bytes };
enum class Lengths { one_for_all, one_each };

Shape vector_shape(Contents& contents, Unit unit) {
  const Element element(contents.type());
  const size_t count = contents.take_size();
  const Shape block = element.times(contents.take());
  return block.repeated(count, contents.take() * (unit == Unit::bytes ? 1 : element.extent));
}

Shape indexed_shape(Contents& contents, Unit unit, Lengths given) {
  const Element element(contents.type());
  const size_t count = contents.take_size();
  const Numbers lengths = contents.take(given == Lengths::one_each ? count : 1);
  Shape shape;
  for (size_t i = 0; i < count; ++i) {
    shape.append(element.times(lengths[i % lengths.size()]),
                 contents.take() * (unit == Unit::bytes ? 1 : element.extent));
  }
  return shape;
}

Shape struct_shape(Contents& contents) {
  const Numbers lengths = contents.take(contents.take_size());
  Shape shape;
  for (size_t i = 0; i < lengths.size(); ++i) {
    shape.append(Element(contents.type(i)).times(lengths[i]), contents.take());
  }
  return shape;
}

// `select` gives the part of one axis that belongs to the type, from the element along that axis.
template <typename Select>
Shape array_shape(MPI_Datatype type, Numbers sizes, ptrdiff_t order, Select select) {
  Element element(type);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t axis = order == MPI_ORDER_FORTRAN ? i : sizes.size() - 1 - i;
    element.shape = select(axis, element);
    element.extent *= sizes[axis];
  }
  return element.shape;
}

Shape subarray_shape(Contents& contents) {
  const size_t axes = contents.take_size();
  const Numbers sizes = contents.take(axes);
  const Numbers lengths = contents.take(axes);
  const Numbers starts = contents.take(axes);
  return array_shape(contents.type(), sizes, contents.take(), [&](size_t axis, const Element& e) {
    Shape part;
    part.append(e.times(lengths[axis]), starts[axis] * e.extent);
    return part;
  });
}

// One owner's part of `size` elements in a block-cyclic distribution.
Shape block_cyclic_shape(const Element& element, ptrdiff_t size, ptrdiff_t block, ptrdiff_t owner,
                         ptrdiff_t owners) {
  const ptrdiff_t first = owner * block;
  const ptrdiff_t period = owners * block;
  const ptrdiff_t whole_blocks = (size - first - block + period) / period;
  const ptrdiff_t rest = first + whole_blocks * period;
  Shape part;
  part.append(element.times(block).repeated(as_size(whole_blocks), period * element.extent),
              first * element.extent);
  part.append(element.times(std::max<ptrdiff_t>(size - rest, 0)), rest * element.extent);
  return part;
}

ptrdiff_t block_length(ptrdiff_t distribution, ptrdiff_t asked, ptrdiff_t size, ptrdiff_t owners) {
  if (distribution == MPI_DISTRIBUTE_NONE) return size;
  if (asked != MPI_DISTRIBUTE_DFLT_DARG) return asked;
  return distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + owners - 1) / owners;
}

Shape darray_shape(Contents& contents) {
  const ptrdiff_t rank = contents.take(2)[1];
  const size_t axes = contents.take_size();
  const Numbers sizes = contents.take(axes);
  const Numbers distributions = contents.take(axes);
  const Numbers asked = contents.take(axes);
  const Numbers grid = contents.take(axes);
  return array_shape(contents.type(), sizes, contents.take(), [&](size_t axis, const Element& e) {
    ptrdiff_t position = rank;  // the grid of ranks is always in C's order
    for (const ptrdiff_t owners : grid.subspan(axis + 1)) position /= owners;
    const ptrdiff_t block = block_length(distributions[axis], asked[axis], sizes[axis], grid[axis]);
    return block_cyclic_shape(e, sizes[axis], std::max<ptrdiff_t>(block, 1), position % grid[axis],
                              grid[axis]);
  });
}

}  // namespace

int combiner_of(MPI_Datatype type) { return Envelope(type).combiner; }

bool is_predefined(int combiner) {
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
         combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

ptrdiff_t extent_of(MPI_Datatype type) {
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  PMPI_Type_get_extent(type, &lower_bound, &extent);
  return extent;
}

Shape shape_of(MPI_Datatype type) {
  const Envelope envelope(type);
  if (is_predefined(envelope.combiner)) return predefined_shape(type);
  Contents contents(type, envelope);
  switch (envelope.combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return shape_of(contents.type());
    case MPI_COMBINER_CONTIGUOUS: return Element(contents.type()).times(contents.take());
    case MPI_COMBINER_VECTOR: return vector_shape(contents, Unit::elements);
    case MPI_COMBINER_HVECTOR: return vector_shape(contents, Unit::bytes);
    case MPI_COMBINER_INDEXED: return indexed_shape(contents, Unit::elements, Lengths::one_each);
    case MPI_COMBINER_HINDEXED: return indexed_shape(contents, Unit::bytes, Lengths::one_each);
    case MPI_COMBINER_INDEXED_BLOCK:
      return indexed_shape(contents, Unit::elements, Lengths::one_for_all);
    case MPI_COMBINER_HINDEXED_BLOCK:
      return indexed_shape(contents, Unit::bytes, Lengths::one_for_all);
    case MPI_COMBINER_STRUCT: return struct_shape(contents);
    case MPI_COMBINER_SUBARRAY: return subarray_shape(contents);
    case MPI_COMBINER_DARRAY: return darray_shape(contents);
    default: refuse(MPI_ERR_TYPE, "a datatype", "has a constructor that Ferry does not know");
  }
}

}  // namespace ferry::preload
