#include "memory/packing.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "memory/copy.hpp"

namespace ferry {
namespace {

// The faces of a block share pages and often cache lines, and the misses on those are the main
// cost. So jobs are interleaved, and each turn touches fewer pages than the TLB holds.
constexpr size_t runs_per_turn = 256;
constexpr size_t jobs_side_by_side = 32;

// Evenly spaced runs.
struct Row {
  std::byte* strided;
  ptrdiff_t stride;
  std::byte* packed;
  size_t runs;
};

template <Direction Way>
void move_run(std::byte* strided, std::byte* packed, size_t bytes) {
  std::memcpy(Way == Direction::pack ? packed : strided, Way == Direction::pack ? strided : packed,
              bytes);
}

// For long runs, memcpy uses an instruction that can be many times slower at some alignments.
template <Direction Way>
void move_any_run(std::byte* strided, std::byte* packed, size_t bytes) {
  copy_with(Stores::vector, Way == Direction::pack ? packed : strided,
            Way == Direction::pack ? strided : packed, bytes);
}

template <Direction Way>
void move_runs(Row row, size_t run_bytes) {
  for (; row.runs > 0; --row.runs, row.strided += row.stride, row.packed += run_bytes) {
    move_run<Way>(row.strided, row.packed, run_bytes);
  }
}

// The packed side moves a vector at a time.
template <Direction Way, typename Word>
void move_words(Row row) {
  using Vector [[gnu::vector_size(16)]] = Word;
  constexpr size_t lanes = sizeof(Vector) / sizeof(Word);
  for (; row.runs >= lanes; row.runs -= lanes, row.packed += sizeof(Vector)) {
    Vector vector{};
    if (Way == Direction::unpack) std::memcpy(&vector, row.packed, sizeof vector);
#pragma GCC unroll 16
    for (size_t lane = 0; lane < lanes; ++lane, row.strided += row.stride) {
      Word word = vector[lane];
      move_run<Way>(row.strided, reinterpret_cast<std::byte*>(&word), sizeof word);
      vector[lane] = word;
    }
    if (Way == Direction::pack) std::memcpy(row.packed, &vector, sizeof vector);
  }
  move_runs<Way>(row, sizeof(Word));
}

// With a constant length, the compiler inlines memcpy.
template <Direction Way>
[[gnu::flatten]] void move_row(Row row, size_t run_bytes) {
  switch (run_bytes) {
    case 1: return move_words<Way, uint8_t>(row);
    case 2: return move_words<Way, uint16_t>(row);
    case 4: return move_words<Way, uint32_t>(row);
    case 8: return move_words<Way, uint64_t>(row);
    case 12: return move_runs<Way>(row, 12);
    case 16: return move_runs<Way>(row, 16);
    case 24: return move_runs<Way>(row, 24);
    case 32: return move_runs<Way>(row, 32);
    default: break;
  }
  for (; row.runs > 0; --row.runs, row.strided += row.stride, row.packed += run_bytes)
    move_any_run<Way>(row.strided, row.packed, run_bytes);
}

// One of a view's runs.
class RunCursor {
 public:
  void start(const View& view, std::byte* first, size_t run) {
    axes_ = view.axes();
    address_ = first;
    for (size_t i = 0; i < axes_.size(); run /= axes_[i++].extent) {
      indices_[i] = run % axes_[i].extent;
      address_ += static_cast<ptrdiff_t>(indices_[i]) * axes_[i].stride;
    }
  }

  std::byte* address() const { return address_; }
  size_t left_in_row() const { return axes_[0].extent - indices_[0]; }

  // No further than the end of the row.
  void advance(size_t runs) {
    for (size_t i = 0, steps = runs; i < axes_.size(); ++i, steps = 1) {
      const size_t before = indices_[i];
      indices_[i] = before + steps < axes_[i].extent ? before + steps : 0;
      address_ += static_cast<ptrdiff_t>(indices_[i] - before) * axes_[i].stride;
      if (indices_[i] != 0) break;
    }
  }

 private:
  // All set by start: clearing a whole array of cursors would cost more than a small job.
  std::span<const Axis> axes_;
  std::byte* address_;
  std::array<size_t, View::most_axes> indices_;
};

// A position in a job.
class Cursor {
 public:
  void start(const PackJob& job, size_t first_run) {
    view_ = job.view;
    run_.start(*view_, job.first, first_run);
    packed_ = job.packed;
    runs_left_ = job.bytes / view_->run_bytes();
    last_bytes_ = job.bytes % view_->run_bytes();
  }

  // Returns whether anything is left.
  template <Direction Way>
  bool take_turn() {
    for (size_t allowed = std::min(runs_left_, runs_per_turn); allowed > 0;) {
      const size_t runs = std::min(allowed, run_.left_in_row());
      move_row<Way>({run_.address(), view_->axes()[0].stride, packed_, runs}, view_->run_bytes());
      run_.advance(runs);
      packed_ += runs * view_->run_bytes();
      runs_left_ -= runs;
      allowed -= runs;
    }
    if (runs_left_ > 0) return true;
    if (last_bytes_ > 0) move_any_run<Way>(run_.address(), packed_, std::exchange(last_bytes_, 0));
    return false;
  }

 private:
  const View* view_;
  RunCursor run_;
  std::byte* packed_;
  size_t runs_left_;
  size_t last_bytes_;  // of the last run, if the job ends inside one
};

template <Direction Way>
void run_side_by_side(std::span<const PackJob> jobs) {
  std::array<Cursor, jobs_side_by_side> storage;  // NOLINT(*-member-init)
  const std::span cursors(storage.data(), jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) cursors[i].start(jobs[i], 0);
  for (bool more = true; std::exchange(more, false);) {
    for (Cursor& cursor : cursors) more |= cursor.take_turn<Way>();
  }
}

template <Direction Way>
void move_part(const Place& strided, std::byte* packed, size_t bytes) {
  const View& view = *strided.view;
  size_t run = strided.offset / view.run_bytes();
  size_t leading = 0;
  if (const size_t skipped = strided.offset % view.run_bytes(); skipped > 0) {
    RunCursor begun;  // NOLINT(*-member-init)
    begun.start(view, strided.first, run++);
    leading = std::min(bytes, view.run_bytes() - skipped);
    move_any_run<Way>(begun.address() + skipped, packed, leading);
  }
  Cursor cursor;  // NOLINT(*-member-init)
  cursor.start({&view, strided.first, packed + leading, bytes - leading}, run);
  while (cursor.take_turn<Way>()) continue;
}

// Hands out a view's bytes, from some point on, as far as they are contiguous.
class Stretches {
 public:
  explicit Stretches(const Place& place)  // NOLINT(*-member-init)
      : run_bytes_(place.view->run_bytes()), used_(place.offset % run_bytes_) {
    run_.start(*place.view, place.first, place.offset / run_bytes_);
  }

  size_t length() const { return run_bytes_ - used_; }
  std::byte* take(size_t bytes) {
    std::byte* const start = run_.address() + used_;
    used_ = bytes < length() ? used_ + bytes : 0;
    if (used_ == 0) run_.advance(1);
    return start;
  }

 private:
  RunCursor run_;
  size_t run_bytes_;
  size_t used_;
};

void copy_run_by_run(const Place& target, const Place& source, size_t bytes) {
  for (Stretches to(target), from(source); bytes > 0;) {
    const size_t length = std::min({bytes, to.length(), from.length()});
    copy_with(Stores::vector, to.take(length), from.take(length), length);
    bytes -= length;
  }
}

// An output that is unlikely to stay in the cache, and whose runs repay a fence each. A view is as
// a rule one of several that make up an array.
bool is_written_past_cache(const View& view) {
  return view.run_bytes() >= 16 * KiB &&
         likely_stores_for_output(2 * view.bytes()) == Stores::streaming;
}

void unpack_part(const Place& target, std::byte* packed, size_t bytes) {
  if (!is_written_past_cache(*target.view))
    return move_part<Direction::unpack>(target, packed, bytes);
  for (Stretches to(target); bytes > 0;) {
    const size_t length = std::min(bytes, to.length());
    copy_with(Stores::streaming, to.take(length), std::exchange(packed, packed + length), length);
    bytes -= length;
  }
}

void copy_through_tile(Place target, Place source, size_t bytes) {
  std::array<std::byte, 16 * KiB> tile;  // NOLINT(*-member-init)
  for (size_t length = 0; bytes > 0; bytes -= length) {
    length = std::min(bytes, tile.size());
    move_part<Direction::pack>(source, tile.data(), length);
    unpack_part(target, tile.data(), length);
    source.offset += length;
    target.offset += length;
  }
}

}  // namespace

void copy_between(const Place& target, const Place& source, size_t bytes) {
  constexpr size_t long_run = 128;
  if (bytes == 0) return;
  if (target.view == nullptr && source.view == nullptr) {
    std::memmove(target.first + target.offset, source.first + source.offset, bytes);
  } else if (target.view == nullptr) {
    move_part<Direction::pack>(source, target.first + target.offset, bytes);
  } else if (source.view == nullptr) {
    unpack_part(target, source.first + source.offset, bytes);
  } else if (std::min(target.view->run_bytes(), source.view->run_bytes()) >= long_run &&
             !is_written_past_cache(*target.view)) {
    copy_run_by_run(target, source, bytes);
  } else {
    copy_through_tile(target, source, bytes);
  }
}

void run_pack_jobs(std::span<const PackJob> jobs, Direction direction) {
  for (size_t first = 0; first < jobs.size(); first += jobs_side_by_side) {
    const auto group = jobs.subspan(first, std::min(jobs.size() - first, jobs_side_by_side));
    if (direction == Direction::pack) {
      run_side_by_side<Direction::pack>(group);
    } else {
      run_side_by_side<Direction::unpack>(group);
    }
  }
}

}  // namespace ferry
