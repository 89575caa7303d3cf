#include "message/paths/copy_choice.hpp"

namespace ferry {
namespace {

constexpr CopyChoice through_slots;

Stores stores_for(const CopyOptions& options) {
  return options.uncached ? Stores::streaming : Stores::plain;
}

CopyChoice read_whole(const CopyOptions& options) { return {true, options.bytes}; }
CopyChoice write_whole(Stores stores) { return {true, 0, stores}; }

// Whichever side has nothing else to do copies.
CopyChoice share(const CopyOptions& options, bool can_read, bool can_write) {
  constexpr size_t page = 4 * KiB;
  if (!can_write || (can_read && options.sender_busy)) return read_whole(options);
  CopyChoice choice = write_whole(stores_for(options));
  if (can_read && !options.receiver_busy) choice.read_bytes = options.bytes / 2 / page * page;
  return choice;
}

}  // namespace

CopyChoice choose_copy(const CopyOptions& options) {
  const bool reader_maps = options.reader_maps;
  const bool writer_maps = options.writer_maps && !options.reduces && !options.published;
  const bool only_sender_is_free = options.receiver_busy && !options.sender_busy;
  if (!reader_maps && !writer_maps) {
    // A sender with nothing else to do fills slots as fast as the kernel would write.
    const bool gains = options.forced || (!options.reduces && !only_sender_is_free);
    return options.kernel_copies && gains ? share(options, true, true) : through_slots;
  }
  if (options.forced || options.kernel_copies) return share(options, reader_maps, writer_maps);

  // If a far receiver read the sender's buffer, the sender would have to fetch every cache line
  // back when it next writes there, even to write the same bytes. So only the sender copies, unless
  // the slots do better: they keep an unchanged payload, and they give an idle core work.
  if (options.far) {
    if (!writer_maps || options.repeated) return through_slots;
    if (options.writes_unfetched) return write_whole(stores_for(options));
    const bool idles_a_core = !options.receiver_busy && (options.sender_busy || options.uncached);
    return idles_a_core ? through_slots : write_whole(Stores::streaming);
  }
  const bool in_senders_cache = !options.repeated && !options.uncached;
  if (writer_maps && in_senders_cache && options.sender_busy && options.receiver_busy) {
    return write_whole(Stores::plain);
  }
  return share(options, reader_maps, writer_maps);
}

}  // namespace ferry
