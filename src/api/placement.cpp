#include <ferry/placement.h>

#include "api/entry.hpp"
#include "api/sized_struct.hpp"
#include "comm/placer.hpp"

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_get_placement(ferry_placement* placement) {
  return with_runtime(__func__, [&](Runtime& runtime) {
    sized(placement, "placement", "ferry_placement");
    const Placer::Answer& answer = runtime.placer().answer();
    // A caller with a later header learns from size how much was filled in.
    *placement = {.size = sizeof *placement,
                  .cpus = answer.cpus.c_str(),
                  .gpu = answer.placement.gpu.c_str(),
                  .nic = answer.placement.nic.c_str(),
                  .why = answer.placement.why.c_str(),
                  .warnings = answer.warnings.c_str(),
                  .gpu_ordinal = answer.placement.gpu_ordinal,
                  .numa_node = answer.placement.numa_node};
  });
}

ferry_status ferry_use_gpu(int* ordinal) {
  if (ordinal != nullptr) *ordinal = -1;
  return with_runtime(__func__, [&](Runtime& runtime) {
    const int current = runtime.placer().make_gpu_current();
    if (ordinal != nullptr) *ordinal = current;
  });
}

ferry_status ferry_bind_cpus(void) {
  return with_runtime(__func__, [&](Runtime& runtime) { runtime.placer().bind_to_cpus(); });
}
