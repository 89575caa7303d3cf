// What sets transfers apart for the choice of a way to copy. All that a node's ranks learn about
// one case is shared among them.
#pragma once

#include "base/operation.hpp"
#include "memory/copy.hpp"

namespace ferry {

// A system call or a further round trip costs as much as copying a good part of this.
inline constexpr size_t smallest_single_copy = 128 * KiB;

enum class Reach : uint8_t { shared_cache, other_cache, other_socket };

struct CopyCase {
  static constexpr size_t sizes = 15;  // powers of two from shortest_long_copy on
  static constexpr size_t operations = static_cast<size_t>(Operation::point_to_point) + 1;
  static constexpr size_t count = sizes * operations * 2 * 2 * 2 * 3 * 2;

  size_t bytes = shortest_long_copy;
  Operation operation = Operation::point_to_point;
  // In a collective, the payload has several readers. Otherwise other messages are under way.
  bool among_others = false;
  bool mapped = false;    // the sender's buffer is from ferry_alloc
  bool repeated = false;  // and unchanged since it was last sent, so perhaps in the reader's cache
  Reach reach = Reach::shared_cache;
  bool in_long_call = false;  // whose whole output is unlikely to stay in a cache

  size_t index() const;  // below `count`
  static CopyCase at(size_t index);
  std::string text() const;

  // Whether that value of that knob could make a difference to `way`.
  bool is_worth_trying(CopyWay way, CopyWay::Knob knob, int value) const;
  // What is used until something has been measured. `neighbours` is 0 unless they share cores.
  CopyWay first_guess(size_t crowded_neighbours) const;
  // The route for when there must be a single copy: whichever side has less to do makes it.
  CopyRoute single_copy_route() const;
};

}  // namespace ferry
