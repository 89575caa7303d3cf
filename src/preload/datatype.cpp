#include "preload/datatype.hpp"

#include <climits>

#include "preload/decode.hpp"
#include "preload/errors.hpp"

namespace ferry::preload {
namespace {

int datatype_key = MPI_KEYVAL_INVALID;
MPI_Comm probing_comm;
std::mutex studying;  // threads may share a type
uint64_t types_studied = 0;

int forget_datatype(MPI_Datatype handle, int /*key*/, void* /*value*/, void* /*state*/) {
  datatypes.erase(handle);
  return MPI_SUCCESS;
}

// MPI has no query for this, but checks it even in a send to MPI_PROC_NULL.
bool is_committed(MPI_Datatype handle) {
  const char anything = 0;
  return PMPI_Send(&anything, 1, handle, MPI_PROC_NULL, 0, probing_comm) == MPI_SUCCESS;
}

Datatype describe(MPI_Datatype handle, int combiner) {
  Datatype type{.extent = extent_of(handle), .shape = shape_of(handle)};
  type.recipes = recipes_for(handle, combiner, type.size());
  if (type.size() > 0) {
    type.start = type.shape.pieces[0].offset;
    type.dense = type.shape.is_one_run() && type.extent == static_cast<ptrdiff_t>(type.size());
    type.plain = type.dense && type.start == 0 && type.size() <= INT_MAX;
  }
  return type;
}

}  // namespace

constinit HandleTable<MPI_Datatype, Datatype> datatypes;

void start_watching_datatypes(MPI_Comm quiet) {
  probing_comm = quiet;
  PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_datatype, &datatype_key, nullptr);
}

void stop_watching_datatypes() {
  datatypes.clear();
  PMPI_Type_free_keyval(&datatype_key);
}

const Datatype& study_datatype(MPI_Datatype handle, const char* name) {
  const std::lock_guard hold(studying);
  if (const Datatype* known = datatypes.find(handle)) return *known;
  if (!is_committed(handle)) refuse(MPI_ERR_TYPE, name, "is not a committed datatype");
  const int combiner = combiner_of(handle);
  Datatype type = describe(handle, combiner);
  type.serial = ++types_studied;
  // The attribute's delete callback tells us before MPI reuses the handle for another type.
  if (!is_predefined(combiner)) PMPI_Type_set_attr(handle, datatype_key, nullptr);
  return datatypes.add(handle, std::move(type));
}

}  // namespace ferry::preload
