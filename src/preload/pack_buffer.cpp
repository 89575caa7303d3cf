#include "preload/pack_buffer.hpp"

#include <algorithm>

namespace ferry::preload {

std::byte* PackBuffer::begin(const Datatype& type, const void* buffer, size_t bytes) {
  type_ = &type;
  buffer_ = buffer;
  std::fill(missing.begin(), missing.end(), 0);
  return packed_ = scratch.at_least(bytes);
}

std::byte* PackBuffer::place_of(size_t offset) const {
  return shifted(buffer_, static_cast<ptrdiff_t>(offset / type_->size()) * type_->extent);
}

void PackBuffer::pack(size_t offset, size_t bytes) {
  packer.copy(Direction::pack, *type_, place_of(offset), bytes / type_->size(), packed_ + offset);
}

void PackBuffer::unpack(size_t blocks, size_t bytes) {
  const size_t most_missing = *std::max_element(missing.begin(), missing.end());
  if (blocks == 1 || most_missing == 0)
    return packer.unpack_leading(*type_, buffer_, blocks * bytes - most_missing, packed_);
  for (size_t rank = 0; rank < blocks; ++rank)
    packer.unpack_leading(*type_, place_of(rank * bytes), bytes - missing[rank],
                          packed_ + rank * bytes);
}

void PackBuffer::pack_listed(size_t rank) {
  packer.copy(Direction::pack, *type_, shifted(buffer_, places[rank]), counts[rank] / type_->size(),
              packed_ + offsets[rank]);
}

void PackBuffer::unpack_listed() {
  for (size_t rank = 0; rank < counts.size(); ++rank) {
    packer.unpack_leading(*type_, shifted(buffer_, places[rank]), counts[rank] - missing[rank],
                          packed_ + offsets[rank]);
  }
}

void PackBuffer::end() { scratch.trim(); }

}  // namespace ferry::preload
