// What a call needs to know about an MPI datatype, worked out when the type is first used.
#pragma once

#include "preload/handle_table.hpp"
#include "preload/recipes.hpp"
#include "preload/shape.hpp"

namespace ferry::preload {

struct Datatype {
  bool dense = true;    // any number of elements are one run of bytes
  bool plain = false;   // dense from the buffer's address on, and of a size that an int holds
  ptrdiff_t start = 0;  // of the first byte to be packed
  ptrdiff_t extent = 0;
  uint64_t serial = 0;  // no other type gets the same
  Shape shape;
  Recipes recipes{};

  size_t size() const { return shape.size; }
};

extern constinit HandleTable<MPI_Datatype, Datatype> datatypes;

// `quiet` is a communicator whose errors return.
void start_watching_datatypes(MPI_Comm quiet);
void stop_watching_datatypes();

[[gnu::cold]] const Datatype& study_datatype(MPI_Datatype handle, const char* name);

[[gnu::always_inline]] inline const Datatype& datatype_of(MPI_Datatype handle, const char* name) {
  const Datatype* known = datatypes.find(handle);
  return known != nullptr ? *known : study_datatype(handle, name);
}

inline const Datatype& type_of_bytes() { return datatype_of(MPI_BYTE, "MPI_BYTE"); }

}  // namespace ferry::preload
