// The driver and the kernel may take seconds to answer, and heartbeats need the library's lock. So
// these calls take it only to consult the placer, and keep nothing of the runtime in between.
#include <ferry/placement.h>

#include "api/entry.hpp"
#include "api/sized_struct.hpp"
#include "base/standard_arithmetic.hpp"
#include "runtime/placer.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

template <typename Body>
auto with_placer(Body body) {
  if (library.forked) refuse_in_child();
  const std::lock_guard hold(library.lock);
  if (library.runtime == nullptr) {
    fail(FERRY_ERR_INVALID, "Ferry is not running: call ferry_init first");
  }
  library.runtime->engine().hand_over_to_thread();
  return body(library.runtime->placer());
}

bool uses_cuda() {
  return with_placer([](const Placer& placer) { return placer.uses_cuda(); });
}

// Calls body with the placer and its answer, once that has taken in what the driver says.
template <typename Body>
auto with_answer(Body body) {
  const std::optional<DriverGpus> known = uses_cuda() ? ask_running_driver() : std::nullopt;
  return with_placer([&](Placer& placer) { return body(placer, placer.answer(known)); });
}

}  // namespace

ferry_status ferry_get_placement(ferry_placement* placement) {
  return without_lock(__func__, [&] {
    with_answer([&](const Placer&, const Placer::Answer& answer) {
      sized(placement, "placement", "ferry_placement");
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
  });
}

ferry_status ferry_use_gpu(int* ordinal) {
  if (ordinal != nullptr) *ordinal = -1;
  return without_lock(__func__, [&] {
    if (!uses_cuda()) fail(FERRY_ERR_UNSUPPORTED, "no GPU is used, because FERRY_CUDA is off");
    const StandardArithmetic arithmetic;  // the driver was not written for traps
    start_driver();
    const int own = with_answer(
        [](const Placer&, const Placer::Answer& answer) { return answer.placement.gpu_ordinal; });
    if (own < 0) fail(FERRY_ERR_UNSUPPORTED, "this process can see no GPU");
    use_gpu_unless_one_is_current(own);
    if (ordinal != nullptr) *ordinal = own;
  });
}

ferry_status ferry_bind_cpus(void) {
  return without_lock(__func__, [&] {
    const auto [topology, cpus] =
        with_answer([](const Placer& placer, const Placer::Answer& answer) {
          return std::pair(placer.topology(), answer.placement.cpus);
        });
    topology->bind(cpus);
  });
}
