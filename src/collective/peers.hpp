// Who talks to whom: the arithmetic of circles and trees, free of buffers and plans.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace ferry {

// The most peers that a rank sends to, and receives from, in one round.
inline constexpr int peer_window = 32;
// Published data is written again for each window of readers, so this one spans a whole node.
inline constexpr int reader_window = 128;

// The members [begin, end) of a team.
struct Interval {
  int begin = 0;
  int end = 0;

  int size() const { return end - begin; }
};

// Ranks, numbered from 0 around a circle.
struct Team {
  int size = 1;
  int me = 0;

  // For members less than one lap out of range.
  int wrap(int member) const {
    if (member < 0) return member + size;
    return member < size ? member : member - size;
  }
  int ahead(int distance) const { return wrap(me + distance); }
  int behind(int distance) const { return wrap(me - distance); }

  // Visits `length` members from `first` on as one run, or two where they pass member 0.
  template <typename Visit>
  void for_each_run(int first, int length, Visit visit) const {
    visit(Interval{first, std::min(first + length, size)});
    if (first + length > size) visit(Interval{0, first + length - size});
  }
};

// A k-nomial tree whose subtrees are aligned runs of radix^level members. A run is headed by the
// root if it holds it, and otherwise by its first member; so no subtree wraps, whatever the root.
class Knomial {
 public:
  Knomial(const Team& team, int root, int radix)
      : size_(team.size), me_(team.me), root_(root), radix_(radix) {
    while (width_ < size_ && head(run_of(me_, width_ * radix_)) == me_) width_ *= radix_;
  }

  bool is_root() const { return me_ == root_; }
  int parent() const { return head(run_of(me_, width_ * radix_)); }
  Interval subtree() const { return run_of(me_, width_); }

  // Both call visit(child, its subtree).
  template <typename Visit>
  void for_each_child_smallest_first(Visit visit) const {
    for (int64_t width = 1; width < width_; width *= radix_) visit_level(width, visit);
  }
  template <typename Visit>
  void for_each_child_largest_first(Visit visit) const {
    for (int64_t width = width_ / radix_; width >= 1; width /= radix_) visit_level(width, visit);
  }

 private:
  Interval run_of(int member, int64_t width) const {
    const int64_t begin = member - member % width;
    return {static_cast<int>(begin), static_cast<int>(std::min<int64_t>(begin + width, size_))};
  }
  int head(Interval run) const { return run.begin <= root_ && root_ < run.end ? root_ : run.begin; }

  template <typename Visit>
  void visit_level(int64_t width, Visit& visit) const {
    const Interval family = run_of(me_, width * radix_);
    for (int member = family.begin; member < family.end;) {
      const Interval run = run_of(member, width);
      if (head(run) != me_) visit(head(run), run);
      member = run.end;
    }
  }

  int size_;
  int me_;
  int root_;
  int radix_;
  int64_t width_ = 1;  // of this member's subtree
};

// Folds a team down to a power of two. The positions in the smaller team are called seats. The
// first members pair up, and the even one of each pair takes a seat for both; each later member has
// its own.
class PowerOfTwoFold {
 public:
  explicit PowerOfTwoFold(int size)
      : seats_(static_cast<int>(std::bit_floor(static_cast<unsigned>(size)))),
        pairs_(size - seats_) {}

  int seats() const { return seats_; }
  bool is_paired(int member) const { return member < 2 * pairs_; }
  bool is_seated(int member) const { return !is_paired(member) || member % 2 == 0; }
  int seat_of(int member) const { return is_paired(member) ? member / 2 : member - pairs_; }
  int member_at(int seat) const { return seat + std::min(seat, pairs_); }
  // The members that the aligned group of `width` seats around `seat` represents.
  Interval members_around(int seat, int width) const {
    const int first = seat & -width;
    return {member_at(first), member_at(first + width)};
  }

 private:
  int seats_;
  int pairs_;
};

}  // namespace ferry
