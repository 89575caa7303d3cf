// ferry.torch._backend. It is one translation unit, because PyTorch's headers are slow to compile.
#include <pybind11/chrono.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include "backend.hpp"

namespace py = pybind11;

namespace ferry_torch {
namespace {

std::pair<c10::Stream, void*> make_stream(c10::Device device) {
  const py::gil_scoped_acquire gil;
  const py::tuple made = py::module_::import("ferry.torch._start").attr("make_stream")(device);
  return {made[0].cast<c10::Stream>(), reinterpret_cast<void*>(made[1].cast<uintptr_t>())};
}

void start_in_store(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                    milliseconds timeout) {
  const OwnedStore meeting = as_ferry_store(*store);
  World::instance().start(timeout, [&](const ferry_options* options, ferry_comm* world) {
    return ferry_init_store(meeting.get(), rank, size, options, world);
  });
}

void start_by_launcher(milliseconds timeout) {
  World::instance().start(timeout, [](const ferry_options* options, ferry_comm* world) {
    return ferry_init_coordinator(nullptr, FERRY_DETECT, FERRY_DETECT, options, world);
  });
}

std::tuple<c10::intrusive_ptr<c10d::Store>, int, int> launchers_store() {
  ferry_comm world = World::instance().comm();
  return {c10::make_intrusive<JobStore>(), ferry_rank(world), ferry_size(world)};
}

c10::intrusive_ptr<c10d::Backend> create(const std::vector<int>& ranks, int rank,
                                         const std::string& name, milliseconds timeout,
                                         bool stops_ferry) {
  ferry_comm world = World::instance().comm();
  TORCH_CHECK_VALUE(ranks.at(static_cast<size_t>(rank)) == ferry_rank(world),
                    "PyTorch's ranks differ from those that the launcher gave");
  return c10::make_intrusive<Backend>(
      std::make_shared<Group>(world, ranks, name, timeout, make_stream), stops_ferry);
}

}  // namespace
}  // namespace ferry_torch

PYBIND11_MODULE(_backend, module) {
  using namespace ferry_torch;
  // PyTorch's wrapper turns its C++ exceptions into its Python ones.
  const auto define = [&](const char* name, auto function, auto... arguments) {
    module.def(name, torch::wrap_pybind_function_no_gil(function), arguments...);
  };
  module.def("is_running", [] { return World::instance().is_running(); });
  module.def("start_method", ferry_start_method);
  define("start_in_store", &start_in_store);
  define("start_by_launcher", &start_by_launcher);
  define("launchers_store", &launchers_store);
  define("create", &create, py::arg("ranks"), py::arg("rank"), py::arg("name"), py::arg("timeout"),
         py::arg("stops_ferry"));
  define("stop", [] { World::instance().stop(); });
  define("abort", [](const std::string& reason) { World::instance().abort(reason.c_str()); });
}
