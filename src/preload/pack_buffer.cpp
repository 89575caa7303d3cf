#include "preload/pack_buffer.hpp"

namespace ferry::preload {

std::byte* PackBuffer::begin(const Datatype& type, const void* buffer, size_t bytes) {
  type_ = &type;
  buffer_ = buffer;
  return packed_ = scratch.at_least(bytes);
}

void PackBuffer::copy(Direction direction, size_t offset, size_t bytes) {
  const ptrdiff_t place = static_cast<ptrdiff_t>(offset / type_->size()) * type_->extent;
  packer.copy(direction, *type_, shifted(buffer_, place), bytes / type_->size(), packed_ + offset);
}

void PackBuffer::copy_listed(Direction direction, size_t rank) {
  packer.copy(direction, *type_, shifted(buffer_, places[rank]), counts[rank] / type_->size(),
              packed_ + offsets[rank]);
}

void PackBuffer::end() { scratch.trim(); }

}  // namespace ferry::preload
