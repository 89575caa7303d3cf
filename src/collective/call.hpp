// What an algorithm may know about a call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/operation.hpp"
#include "base/types.hpp"

namespace ferry {

class Hierarchy;

struct Block {
  size_t offset = 0;  // in elements
  size_t count = 0;

  bool operator==(const Block&) const = default;
};

struct Call {
  // The same on every rank. Only these may choose an algorithm or shape its messages.
  Operation operation = Operation::barrier;
  ferry_dtype dtype = FERRY_BYTE;
  int size = 1;
  int root = 0;
  bool shared_memory = false;            // all ranks are on one node and use its shared memory
  const Hierarchy* hierarchy = nullptr;  // null rules out the hierarchical algorithms
  bool all_on_device = false;        // the ranks have voted, and every one's `on_device` is true
  bool allows_short_blocks = false;  // see ferry_comm_relax
  // With an operator of the caller's own: how many elements of dtype make one of the operator's.
  uint32_t custom_unit = 0;

  // The count as the caller passed it. It is the same on every rank, except in a v-form, where it
  // is this rank's own block (scatterv, reduce_scatterv: out_count; gatherv, all_gatherv: in_count;
  // all_to_allv: 0).
  size_t count = 0;

  // These fields may differ between ranks.
  int rank = 0;
  bool in_place = false;   // in == out, or the smaller is the own block of the larger
  bool on_device = false;  // a GPU holds its scratch and does its arithmetic

  // v-forms: one for each rank, where this rank's call takes such a list. The counts of
  // all_gatherv and reduce_scatterv are shared; offsets never are.
  std::span<const Block> in_blocks;
  std::span<const Block> out_blocks;
  // After an exchange of counts: those that passed through this rank.
  std::span<const uint64_t> collected_counts{};
};

}  // namespace ferry
