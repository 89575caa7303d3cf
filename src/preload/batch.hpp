// Blocks that each have a datatype of their own, as one batch of Ferry's. A block that is one
// strided piece travels by a layout, with no packed copy.
#pragma once

#include <vector>

#include "preload/packer.hpp"

namespace ferry::preload {

class Mirror;
struct Role;

class Batch {
 public:
  struct Partner {
    int rank, tag;
  };
  struct Block {
    const void* buffer;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Aint displacement = 0;
    bool counts_extents = false;  // the displacement does; otherwise it counts bytes
  };

  void clear() { parts_.clear(); }
  void add(ferry_p2p_kind kind, const Role& role, Partner partner, const Block& block);
  // Gives the bytes that it has sent.
  size_t run(Mirror& mirror, bool in_place);

 private:
  struct Part {
    ferry_p2p_kind kind;
    Partner partner;
    const void* buffer = nullptr;
    const Datatype* type = nullptr;  // null if it is empty
    size_t count = 0;
    std::byte* packed = nullptr;
    ferry_message got{};

    size_t bytes() const { return type != nullptr ? count * type->size() : 0; }
    bool is_one_piece() const;
  };

  struct KeptLayout {
    uint64_t type_serial = 0;
    size_t count = 0;
    Layout layout{nullptr, ferry_layout_destroy};
  };

  ferry_layout* layout_for(const Datatype& type, size_t count);
  ferry_status post(Mirror& mirror, bool packs_sends, bool packs_receives);
  ferry_p2p operation_for(Part& part);

  std::vector<Part> parts_;
  std::vector<ferry_p2p> operations_;
  std::vector<KeptLayout> layouts_;  // by a hash of type and count
  std::vector<Layout> evicted_;      // which the call in progress may be using
  StridedRun piece_;
  int calls_to_pack_ = 0;
};

}  // namespace ferry::preload
