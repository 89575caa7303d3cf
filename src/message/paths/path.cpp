#include "message/paths/path.hpp"

namespace ferry {

void note_end_of_copy(CopyTuner& tuner, CopyStamp stamp, size_t bytes, const std::byte* output) {
  // Reads a sample from the middle, and scales its time to the whole.
  const auto time_reading = [&]() -> Duration {
    if (output == nullptr) return 0s;
    const size_t sample = std::min(bytes, 64 * KiB);
    const volatile std::byte* const first = output + (bytes - sample) / 2;
    const Instant start = Clock::now();
    for (size_t at = 0; at < sample; at += 64) (void)std::byte{first[at]};
    return (Clock::now() - start) * static_cast<int64_t>(bytes / sample);
  };
  tuner.note_end(stamp, bytes, Clock::now(), time_reading);
}

}  // namespace ferry
