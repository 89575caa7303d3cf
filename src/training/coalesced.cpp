// Many tensors, few collectives: a large tensor travels in place, and small ones are packed.
// The division depends only on counts and types, so all ranks make the same one.
#include "training/batch.hpp"
#include "training/lists.hpp"

namespace ferry::training {
namespace {

constexpr size_t most_packed_bytes = 16 * MiB;

// The small tensors of one type between two positions in a list.
struct Parcel {
  Tensors list;
  size_t large_bytes;
  ferry_dtype dtype;
  size_t begin = 0, end = 0;
  size_t count = 0;  // of elements

  bool admits(const Tensor& tensor) const {
    return tensor.dtype == dtype && tensor.count > 0 && tensor.bytes() < large_bytes;
  }
  void add(size_t index) {
    if (count == 0) begin = index;
    end = index + 1;
    count += list[index].count;
  }
  // Gives each member's position, and its part of `packed`.
  template <typename Visit>
  void for_each(const Tensor& packed, Visit visit) const {
    Slicer parts(packed);
    for (size_t i = begin; i < end; ++i) {
      if (admits(list[i])) visit(i, parts.next(list[i].count));
    }
  }
};

// The digest is a sum, so that the processor can compute its terms in parallel.
uint64_t digest_of_list(Tensors list) {
  constexpr uint64_t scatters_positions = 0xd1342543de82ef95;
  uint64_t digest = 0;
  for (size_t i = 0; i < list.size(); ++i) {
    const uint64_t kind = std::rotl(list[i].count, 8) ^ static_cast<uint64_t>(list[i].dtype);
    digest += mix(i * scatters_positions, kind);
  }
  return digest;
}

// The packed buffer must hold `copies` times a parcel's elements. Returns whether the list has any
// elements.
template <typename Alone, typename Packed>
bool divide_list(const Ranks& ranks, Tensors list, size_t copies, Alone alone, Packed packed) {
  const size_t large_bytes = ranks.large_bytes();
  uint32_t small_types = 0;
  bool any_large = false;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i].bytes() >= large_bytes) {
      alone(i);
      any_large = true;
    } else if (list[i].count > 0) {
      small_types |= 1U << list[i].dtype;
    }
  }
  for (uint32_t left = small_types; left != 0; left &= left - 1) {
    Parcel parcel{list, large_bytes, std::countr_zero(left)};
    const size_t room = most_packed_bytes / copies / element_bytes(parcel.dtype);
    const auto send = [&] {
      parcel.begin + 1 == parcel.end ? alone(parcel.begin) : packed(parcel);
      parcel.count = 0;
    };
    for (size_t i = 0; i < list.size(); ++i) {
      if (!parcel.admits(list[i])) continue;
      if (parcel.count > 0 && parcel.count + list[i].count > room) send();
      parcel.add(i);
    }
    send();
  }
  return any_large || small_types != 0;
}

// For calls in which each tensor is its own output.
template <typename MakeStage>
Request& coalesce_in_place(const Ranks& ranks, Tensors list, bool gives, bool takes,
                           ferry_dtype empty_type, MakeStage stage_for) {
  Batch batch(ranks, digest_of_list(list));
  const auto alone = [&](size_t i) { batch.post(stage_for(list[i])); };
  const auto packed = [&](const Parcel& parcel) {
    const Tensor flat = batch.packing_buffer(list[parcel.begin], parcel.count, parcel.dtype);
    parcel.for_each(flat, [&](size_t i, const Tensor& part) {
      if (gives) batch.pack(part, list[i]);
      if (takes) batch.unpack(list[i], part);
    });
    batch.post(stage_for(flat));
  };
  // Even with nothing to move, the lists are compared.
  if (!divide_list(ranks, list, 1, alone, packed))
    batch.post(stage_for({nullptr, 0, empty_type, {}}));
  return batch.close();
}

}  // namespace

Request& all_reduce_coalesced(const Ranks& ranks, Tensors tensors, Reduction reduction) {
  reduction.divisor = static_cast<int>(ranks.size());
  return coalesce_in_place(ranks, tensors, true, true, reduction.dtype, [&](const Tensor& tensor) {
    return all_reduce_stage(tensor, reduction);
  });
}

Request& broadcast_coalesced(const Ranks& ranks, Tensors tensors, int root) {
  const bool is_root = ranks.rank() == root;
  return coalesce_in_place(ranks, tensors, is_root, !is_root, FERRY_BYTE,
                           [&](const Tensor& tensor) { return broadcast_stage(tensor, root); });
}

Request& all_gather_coalesced(const Ranks& ranks, Tensors in, Tensors out) {
  Batch batch(ranks, digest_of_list(in));
  const size_t n = in.size();
  const auto alone = [&](size_t i) {
    const Spread outputs = batch.spread_output(out.subspan(i), n);
    batch.post({.operation = Operation::all_gatherv,
                .dtype = in[i].dtype,
                .count = in[i].count,
                .in = in[i].data,
                .out = outputs.base,
                .in_place = outputs.holds(in[i], out[ranks.own() * n + i]),
                .out_blocks = outputs.blocks});
  };
  const auto packed = [&](const Parcel& parcel) {
    const Tensor flat =
        batch.packing_buffer(in[parcel.begin], ranks.size() * parcel.count, parcel.dtype);
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      const Tensor block = flat.part(rank * parcel.count, parcel.count);
      parcel.for_each(block, [&](size_t i, const Tensor& part) {
        if (rank == ranks.own()) batch.pack(part, in[i]);
        batch.unpack(out[rank * n + i], part);
      });
    }
    batch.post(all_gather_stage(ranks, flat));
  };
  if (!divide_list(ranks, in, ranks.size(), alone, packed)) batch.post(all_gather_stage(ranks, {}));
  return batch.close();
}

}  // namespace ferry::training
