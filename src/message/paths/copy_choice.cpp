#include "message/paths/copy_choice.hpp"

namespace ferry {

std::optional<size_t> bytes_to_read(CopyRoute route, const CopyOptions& options) {
  constexpr size_t page = 4 * KiB;
  const bool writer_maps = options.writer_maps && !options.reduces && !options.published;
  // The sender chose without knowing that it could map the receiver's buffer.
  if (writer_maps && !options.reader_maps) return 0;
  if (route == CopyRoute::slots) return std::nullopt;
  if (options.reader_maps && !writer_maps) return options.bytes;
  // What the kernel has copied would have to be read again to be reduced.
  if (!options.reader_maps && (!options.kernel_copies || (options.reduces && !options.forced)))
    return std::nullopt;
  if (route == CopyRoute::read || options.published) return options.bytes;
  return route == CopyRoute::write ? 0 : options.bytes / 2 / page * page;
}

}  // namespace ferry
