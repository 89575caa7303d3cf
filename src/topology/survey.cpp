#include "topology/survey.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"

namespace ferry {
namespace {

constexpr unsigned nvidia = 0x10de;
constexpr unsigned amd = 0x1002;
constexpr unsigned intel = 0x8086;
constexpr unsigned display_class = 0x03;
constexpr unsigned accelerator_class = 0x12;
constexpr std::string_view active_port = "4";

std::vector<hwloc_obj_t> all_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr) {
    objects.push_back(object);
  }
  return objects;
}

std::vector<Cpus> cpus_of_each(hwloc_topology_t topology, hwloc_obj_type_t type,
                               hwloc_obj_type_t otherwise) {
  std::vector<hwloc_obj_t> objects = all_of(topology, type);
  if (objects.empty()) objects = all_of(topology, otherwise);
  std::vector<Cpus> sets;
  sets.reserve(objects.size());
  for (hwloc_obj_t object : objects) sets.push_back(cpus_of(object->cpuset));
  return sets;
}

// Memory without cores of its own, such as a GPU's or an expander's, is left out.
std::vector<NumaNode> numa_nodes_of(hwloc_topology_t topology) {
  std::vector<NumaNode> nodes;
  Cpus taken;
  for (hwloc_obj_t node : all_of(topology, HWLOC_OBJ_NUMANODE)) {
    const Cpus cpus = cpus_of(node->cpuset);
    if (cpus.none() || overlap(cpus, taken)) continue;
    taken |= cpus;
    nodes.push_back({static_cast<int>(node->os_index), cpus});
  }
  return nodes;
}

std::string info(hwloc_obj_t object, const std::string& name) {
  const char* value = hwloc_obj_get_info_by_name(object, name.c_str());
  return value != nullptr ? value : "";
}

Site site_of(hwloc_obj_t device, const Machine& machine) {
  Site site;
  hwloc_obj_t above = device->parent;
  for (; above->cpuset == nullptr; above = above->parent) {
    if (above->type == HWLOC_OBJ_BRIDGE) site.bridges.push_back(above->logical_index);
  }
  std::reverse(site.bridges.begin(), site.bridges.end());
  const Cpus local = cpus_of(above->cpuset);
  for (const NumaNode& node : machine.numa_nodes) {
    if (local.any() && contains(node.cpus, local)) site.numa_node = node.cpus;
  }
  for (const Cpus& socket : machine.sockets) {
    if (local.any() && contains(socket, local)) site.socket = socket;
  }
  // With NUMA turned off, one node spans all sockets, so the socket is the more exact location.
  if (!contains(site.socket, site.numa_node)) site.numa_node.reset();
  return site;
}

// The vendor tells a GPU from a management board's display adapter, which has the same class.
void add_if_gpu(hwloc_obj_t device, Machine& machine) {
  const auto& pci = device->attr->pcidev;
  if (pci.vendor_id != nvidia || pci.class_id >> 8 != display_class) return;
  GpuCard card{bus_id(pci.domain, pci.bus, pci.dev, pci.func), "", site_of(device, machine)};
  for (hwloc_obj_t child = device->io_first_child; child != nullptr; child = child->next_sibling) {
    if (card.uuid.empty()) card.uuid = info(child, "NVIDIAUUID");
  }
  machine.gpus.push_back(std::move(card));
}

void add_if_other_gpu(hwloc_obj_t device, Machine& machine) {
  const auto& pci = device->attr->pcidev;
  const unsigned kind = pci.class_id >> 8U;
  // ATI made three chips for management boards: the ES1000, the Radeon 7000 and the Rage XL.
  const bool manages =
      pci.device_id == 0x515e || pci.device_id == 0x5159 || pci.device_id == 0x4752;
  if (pci.vendor_id == amd && !manages && (kind == display_class || kind == accelerator_class)) {
    machine.other_gpus.emplace_back("AMD");
  } else if (pci.vendor_id == intel && kind == display_class) {
    machine.other_gpus.emplace_back("Intel");
  }
}

// Only InfiniBand ports have a LID. The first half of a GID names the subnet.
std::string subnet_of(hwloc_obj_t adapter, int port) {
  if (std::strtoul(info(adapter, join("Port", port, "LID")).c_str(), nullptr, 0) == 0) return "";
  return "ib " + info(adapter, join("Port", port, "GID0")).substr(0, 19);
}

// Omni-Path, TrueScale and usNIC list themselves as RDMA adapters, but UCX does not drive them.
bool suits_ucx(std::string_view name) {
  return !name.starts_with("hfi") && !name.starts_with("qib") && !name.starts_with("usnic");
}

void add_if_nic(hwloc_obj_t device, Machine& machine) {
  if (device->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS) return;
  if (device->name == nullptr || !suits_ucx(device->name)) return;
  for (int port = 1;; ++port) {
    const std::string state = info(device, join("Port", port, "State"));
    if (state.empty() && port > 1) return;
    machine.nics.push_back({join(device->name, ':', port), state.empty() || state == active_port,
                            subnet_of(device, port), site_of(device, machine)});
  }
}

}  // namespace

Cpus cpus_of(hwloc_const_cpuset_t set) {
  Cpus cpus;
  for (int cpu = hwloc_bitmap_first(set); cpu >= 0 && static_cast<size_t>(cpu) < cpus.size();
       cpu = hwloc_bitmap_next(set, cpu)) {
    cpus.set(static_cast<size_t>(cpu));
  }
  return cpus;
}

Machine survey(hwloc_topology_t topology) {
  Machine machine;
  machine.allowed = cpus_of(hwloc_topology_get_allowed_cpuset(topology)) &
                    cpus_of(hwloc_topology_get_topology_cpuset(topology));
  machine.cores = cpus_of_each(topology, HWLOC_OBJ_CORE, HWLOC_OBJ_PU);
  machine.caches = cpus_of_each(topology, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_MACHINE);
  machine.sockets = cpus_of_each(topology, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE);
  machine.numa_nodes = numa_nodes_of(topology);
  for (hwloc_obj_t device : all_of(topology, HWLOC_OBJ_PCI_DEVICE)) {
    add_if_gpu(device, machine);
    add_if_other_gpu(device, machine);
  }
  for (hwloc_obj_t device : all_of(topology, HWLOC_OBJ_OS_DEVICE)) add_if_nic(device, machine);
  return machine;
}

}  // namespace ferry
