#include "memory/packing.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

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
    default: return move_runs<Way>(row, run_bytes);
  }
}

// A position in a job.
class Cursor {
 public:
  void start(const PackJob& job) {
    view_ = job.view;
    strided_ = job.first;
    packed_ = job.packed;
    runs_left_ = job.bytes / view_->run_bytes();
    last_bytes_ = job.bytes % view_->run_bytes();
    std::fill_n(indices_.begin(), view_->axes().size(), 0);
  }

  // Returns whether anything is left.
  template <Direction Way>
  bool take_turn() {
    const Axis fastest = view_->axes()[0];
    for (size_t allowed = std::min(runs_left_, runs_per_turn); allowed > 0;) {
      const size_t runs = std::min(allowed, fastest.extent - indices_[0]);
      move_row<Way>({strided_, fastest.stride, packed_, runs}, view_->run_bytes());
      advance(runs);
      allowed -= runs;
    }
    if (runs_left_ > 0) return true;
    if (last_bytes_ > 0) move_run<Way>(strided_, packed_, std::exchange(last_bytes_, 0));
    return false;
  }

 private:
  void advance(size_t runs) {
    runs_left_ -= runs;
    packed_ += runs * view_->run_bytes();
    const std::span<const Axis> axes = view_->axes();
    for (size_t i = 0, steps = runs; i < axes.size(); ++i, steps = 1) {
      const size_t before = indices_[i];
      indices_[i] = before + steps < axes[i].extent ? before + steps : 0;
      strided_ += static_cast<ptrdiff_t>(indices_[i] - before) * axes[i].stride;
      if (indices_[i] != 0) break;
    }
  }

  // All set by start: clearing a whole array of cursors would cost more than a small job.
  const View* view_;
  std::byte* strided_;
  std::byte* packed_;
  size_t runs_left_;
  size_t last_bytes_;  // of the last run, if the job ends inside one
  std::array<size_t, View::most_axes> indices_;
};

template <Direction Way>
void run_side_by_side(std::span<const PackJob> jobs) {
  std::array<Cursor, jobs_side_by_side> storage;  // NOLINT(*-member-init)
  const std::span cursors(storage.data(), jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) cursors[i].start(jobs[i]);
  for (bool more = true; std::exchange(more, false);) {
    for (Cursor& cursor : cursors) more |= cursor.take_turn<Way>();
  }
}

}  // namespace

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
