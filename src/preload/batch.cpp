#include "preload/batch.hpp"

#include "preload/operand.hpp"

namespace ferry::preload {

bool Batch::Part::is_one_piece() const {
  return type->shape.pieces.size() == 1 &&
         type->shape.pieces[0].dimensions.size() + 2 <= FERRY_MAX_DIMS;
}

void Batch::add(ferry_p2p_kind kind, const Role& role, Partner partner, const Block& block) {
  if (partner.rank == MPI_PROC_NULL) return;
  Part& part = parts_.emplace_back(Part{kind, partner});
  part.count = checked_count(block.count, role.count);
  if (part.count == 0) return;
  const Datatype& type = datatype_of(block.type, role.type);
  if (checked_bytes(part.count, type.size(), role.count) == 0) return;
  ptrdiff_t offset = 0;
  if (__builtin_mul_overflow(block.displacement, block.counts_extents ? type.extent : 1, &offset))
    refuse(MPI_ERR_ARG, role.displacements, "is too large for any buffer");
  part.buffer = shifted(block.buffer, offset);
  part.type = &type;
  check_buffer(block.buffer == nullptr ? part.buffer : block.buffer, type, role.buffer);
}

ferry_layout* Batch::layout_for(const Datatype& type, size_t count) {
  // Enough for a few calls that take turns, such as a transform and its inverse.
  if (layouts_.size() < 8 * parts_.size()) layouts_.resize(8 * parts_.size());
  KeptLayout& kept = layouts_[(type.serial + 31 * count) % layouts_.size()];
  if (kept.type_serial != type.serial || kept.count != count) {
    piece_ = type.shape.pieces[0];
    piece_.repeat({count, type.extent, type.size()});
    evicted_.push_back(std::exchange(kept, {type.serial, count, layout_of(piece_)}).layout);
  }
  return kept.layout.get();
}

ferry_p2p Batch::operation_for(Part& part) {
  ferry_p2p operation{part.kind,
                      part.packed,
                      part.bytes(),
                      FERRY_BYTE,
                      part.partner.rank,
                      part.partner.tag,
                      nullptr,
                      part.kind == FERRY_RECV ? &part.got : nullptr,
                      {}};
  if (part.type == nullptr || part.packed != nullptr) return operation;
  operation.buffer = shifted(part.buffer, part.type->start);
  if (!part.type->dense) operation.layout = layout_for(*part.type, part.count);
  return operation;
}

ferry_status Batch::post(Mirror& mirror, bool packs_sends, bool packs_receives) {
  const auto is_packed = [&](const Part& part) {
    return part.type != nullptr &&
           ((part.kind == FERRY_SEND ? packs_sends : packs_receives) || !part.is_one_piece());
  };
  size_t bytes = 0;
  for (const Part& part : parts_) bytes += is_packed(part) ? part.bytes() : 0;
  std::byte* packed = mirror.input.scratch.at_least(bytes);
  operations_.clear();
  for (Part& part : parts_) {
    part.packed = is_packed(part) ? std::exchange(packed, packed + part.bytes()) : nullptr;
    if (part.packed != nullptr && part.kind == FERRY_SEND)
      mirror.input.packer.copy(Direction::pack, *part.type, part.buffer, part.count, part.packed);
    operations_.push_back(operation_for(part));
  }
  const ferry_status status =
      ferry_batch_isend_irecv(mirror.comm, operations_.data(), operations_.size(), nullptr);
  evicted_.clear();
  return status;
}

size_t Batch::run(Mirror& mirror, bool in_place) {
  // A refusal takes microseconds, and the next calls are likely to overlap too.
  constexpr int calls_packed_after_overlap = 64;
  const bool packs_all = calls_to_pack_ > 0;
  if (packs_all) --calls_to_pack_;
  ferry_status status = post(mirror, in_place || packs_all, packs_all);
  if (status == FERRY_ERR_INVALID) {
    mirror.departure = "a block of recvbuf overlaps another block";
    calls_to_pack_ = calls_packed_after_overlap;
    status = post(mirror, true, true);
  }
  mirror.conclude(status);

  size_t bytes_sent = 0;
  for (const Part& part : parts_) {
    if (part.kind == FERRY_SEND) {
      bytes_sent += part.bytes();
      continue;
    }
    if (part.got.count < part.bytes()) mirror.departure = room_to_spare;
    if (part.packed != nullptr)
      mirror.input.packer.unpack_leading(*part.type, part.buffer, part.got.count, part.packed);
  }
  mirror.input.end();
  return bytes_sent;
}

}  // namespace ferry::preload
