#include "message/copy_choice.hpp"

namespace ferry {
namespace {

constexpr CopyChoice through_slots;

CopyChoice read_whole(const CopyOptions& options) { return {true, options.bytes}; }
CopyChoice write_whole(Stores stores) { return {true, 0, stores}; }

// Whichever side has nothing else to do copies.
CopyChoice share(const CopyOptions& options, bool can_read, bool can_write) {
  constexpr size_t page = 4 * KiB;
  if (!can_write || (can_read && options.sender_busy)) return read_whole(options);
  CopyChoice choice = write_whole(options.uncached ? Stores::streaming : Stores::plain);
  if (can_read && !options.receiver_busy) choice.read_bytes = options.bytes / 2 / page * page;
  return choice;
}

}  // namespace

CopyChoice choose_copy(const CopyOptions& options) {
  const bool reader_maps = options.reader_maps;
  const bool writer_maps = options.writer_maps && !options.reduces && !options.published;
  const bool only_sender_is_free = options.receiver_busy && !options.sender_busy;
  const bool only_receiver_is_free = options.sender_busy && !options.receiver_busy;
  if (!reader_maps && !writer_maps) {
    // A sender with nothing else to do fills slots as fast as the kernel would write.
    const bool gains = options.forced || (!options.reduces && !only_sender_is_free);
    return options.kernel_copies && gains ? share(options, true, true) : through_slots;
  }
  if (options.repeated || options.forced || options.uncached) {
    return share(options, reader_maps, writer_maps);
  }

  // Fresh data lies in the sender's cache. A far reader that took it from there would make the
  // sender pay for every line again when it next writes them.
  if (options.far) {
    return writer_maps && !only_receiver_is_free ? write_whole(Stores::streaming) : through_slots;
  }
  if (writer_maps && options.sender_busy && options.receiver_busy)
    return write_whole(Stores::plain);
  return share(options, reader_maps, writer_maps);
}

}  // namespace ferry
