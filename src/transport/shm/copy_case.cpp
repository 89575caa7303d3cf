#include "transport/shm/copy_case.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"

namespace ferry {

size_t CopyCase::index() const {
  size_t index = static_cast<size_t>(reach) + (in_long_call ? 3 : 0);
  for (const bool flag : {repeated, mapped, among_others}) index = 2 * index + (flag ? 1 : 0);
  const auto size = static_cast<size_t>(std::bit_width(bytes / shortest_long_copy)) - 1;
  return (index * operations + static_cast<size_t>(operation)) * sizes + std::min(size, sizes - 1);
}

CopyCase CopyCase::at(size_t index) {
  const auto take = [&](size_t values) { return std::exchange(index, index / values) % values; };
  return {shortest_long_copy << take(sizes),
          static_cast<Operation>(take(operations)),
          take(2) == 1,
          take(2) == 1,
          take(2) == 1,
          static_cast<Reach>(take(3)),
          take(2) == 1};
}

std::string CopyCase::text() const {
  constexpr std::array reaches = {"a shared cache", "another cache", "another socket"};
  const bool alone = operation == Operation::point_to_point;
  return join(alone ? "send" : operation_name(operation),
              !among_others ? ""
              : alone       ? " among others"
                            : " for several readers",
              ", from ", bytes < MiB ? join(bytes / KiB, " KiB") : join(bytes / MiB, " MiB"),
              in_long_call ? ", in a long call" : "", mapped ? ", ferry_alloc" : "",
              repeated ? ", unchanged" : "", ", to ", reaches[static_cast<size_t>(reach)]);
}

bool CopyCase::is_worth_trying(CopyWay way, CopyWay::Knob knob, int value) const {
  const CopyRoute route = way.route();
  const bool has_slots = route == CopyRoute::slots;
  if (value == way[knob]) return false;
  switch (knob) {
    case CopyWay::route_knob: {
      const bool has_one_reader = !among_others || operation == Operation::point_to_point;
      return bytes >= smallest_single_copy &&
             (has_one_reader || CopyRoute(value) <= CopyRoute::read);
    }
    case CopyWay::sender_knob: return has_slots || (mapped && route != CopyRoute::read);
    // These also copy a rank's own block.
    case CopyWay::receiver_knob: return Stores(value) != Stores::streaming || bytes >= 256 * KiB;
    default: return has_slots && bytes >= 512 * KiB;
  }
}

CopyRoute CopyCase::single_copy_route() const {
  switch (operation) {
    case Operation::broadcast:
    case Operation::point_to_point: return among_others ? CopyRoute::read : CopyRoute::split;
    case Operation::gather:
    case Operation::gatherv: return CopyRoute::write;
    default: return CopyRoute::read;
  }
}

CopyWay CopyCase::first_guess(size_t crowded_neighbours) const {
  const bool far = reach != Reach::shared_cache;
  const bool published = among_others && operation != Operation::point_to_point;
  CopyRoute route = CopyRoute::slots;
  if (mapped && !far) {
    route = single_copy_route();
  } else if (mapped) {
    // A reader would take the buffer's lines from a core that has to fetch them back to write.
    route = repeated || published || reduces(operation) ? CopyRoute::slots : CopyRoute::write;
  }
  // Slots for all neighbours at once would overflow a cache that several ranks take turns with.
  const bool overflows = bytes * crowded_neighbours >= MiB;
  const bool stays_with_reader =
      repeated && bytes >= 2 * MiB &&
      (operation == Operation::all_gather || operation == Operation::all_to_all);
  if ((overflows || stays_with_reader) && !published && !reduces(operation))
    route = single_copy_route();
  return CopyWay()
      .with(CopyWay::route_knob, bytes >= smallest_single_copy ? route : CopyRoute::slots)
      .with(CopyWay::sender_knob, far ? Stores::streaming : Stores::vector)
      .with(CopyWay::receiver_knob,
            in_long_call ? Stores::streaming : likely_stores_for_output(bytes));
}

}  // namespace ferry
