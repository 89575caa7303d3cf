#include "topology/topology.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/types.hpp"
#include "topology/survey.hpp"

namespace ferry {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

constexpr size_t largest_file = 64 * MiB;

Bitmap new_bitmap() {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!bitmap) throw std::bad_alloc();
  return bitmap;
}

void ask_for_little(hwloc_topology_t topology) {
  // Ranks in different cgroups must all see the same machine.
  unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x20800
  flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
           HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
  hwloc_topology_set_flags(topology, flags);
  hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // These start GPU runtimes, read a database of names, or move the thread from core to core.
  for (const char* name : {"cuda", "nvml", "opencl", "rsmi", "levelzero", "gl", "pci", "x86"}) {
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, name);
  }
}

std::string read_file(const std::string& path, const std::string& name) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 16 * KiB> block{};
  while (text.size() <= largest_file) {
    const ssize_t got = file.valid() ? read(file.get(), block.data(), block.size()) : -1;
    if (got == 0) return text;
    if (got > 0) {
      text.append(block.data(), static_cast<size_t>(got));
    } else if (const int error = errno; error != EINTR) {
      fail(FERRY_ERR_INVALID, "cannot read ", name, ": ", std::strerror(error));
    }
  }
  fail(FERRY_ERR_INVALID, name, " is too large to be a topology");
}

}  // namespace

Topology::Topology() : handle_(nullptr, hwloc_topology_destroy) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) fail_with_errno("hwloc_topology_init");
  handle_.reset(topology);
  ask_for_little(topology);
}

bool Topology::load() {
  loaded_ = hwloc_topology_load(handle_.get()) == 0;
  if (loaded_) machine_ = survey(handle_.get());
  return loaded_;
}

// hwloc itself would pass over a bad HWLOC_XMLFILE in silence.
Topology Topology::of_this_node() {
  if (const char* path = std::getenv("HWLOC_XMLFILE"); path != nullptr && *path != '\0') {
    const std::string name = join("the topology file \"", path, "\" (HWLOC_XMLFILE)");
    return from_xml(read_file(path, name), name);
  }
  Topology topology;
  topology.load();
  return topology;
}

Topology Topology::from_file(const std::string& path) {
  const std::string name = join("the topology file \"", path, "\"");
  return from_xml(read_file(path, name), name);
}

Topology Topology::from_xml(std::string xml, const std::string& name) {
  // hwloc's own parser takes no byte-order mark, leading space or carriage return.
  xml.erase(0, xml.find_first_not_of("\xEF\xBB\xBF \t\r\n"));
  std::erase(xml, '\r');
  if (xml.find("<topology") != std::string::npos && xml.find("</topology>") == std::string::npos) {
    fail(FERRY_ERR_INVALID, name, " is not complete: it ends before </topology>");
  }
  Topology topology;
  topology.from_xml_ = true;
  const int bytes = static_cast<int>(xml.size() + 1);
  if (hwloc_topology_set_xmlbuffer(topology.handle_.get(), xml.c_str(), bytes) != 0 ||
      !topology.load()) {
    fail(FERRY_ERR_INVALID, name, " is not XML that hwloc 2 can read; write one, in UTF-8, with ",
         "\"lstopo FILE.xml\" (from hwloc 3, add \"--export-xml-flags v2\")");
  }
  return topology;
}

bool Topology::is_this_node() const {
  return loaded_ && hwloc_topology_is_thissystem(handle_.get()) != 0;
}

Cpus Topology::binding() const {
  const Bitmap set = new_bitmap();
  if (!is_this_node() || hwloc_get_cpubind(handle_.get(), set.get(), HWLOC_CPUBIND_PROCESS) != 0) {
    return machine_.allowed;
  }
  const Cpus cpus = cpus_of(set.get()) & machine_.allowed;
  return cpus.any() ? cpus : machine_.allowed;
}

void Topology::bind(const Cpus& cpus) const {
  if (!is_this_node()) {
    fail(FERRY_ERR_UNSUPPORTED, "hwloc does not describe this node; if HWLOC_XMLFILE does, set ",
         "HWLOC_THISSYSTEM=1");
  }
  const Bitmap set = new_bitmap();
  hwloc_bitmap_list_sscanf(set.get(), cpu_list(cpus).c_str());
  if (hwloc_set_cpubind(handle_.get(), set.get(), HWLOC_CPUBIND_PROCESS) != 0) {
    fail_with_errno("hwloc_set_cpubind");
  }
}

void Topology::prefer_numa_node(int number, void* begin, size_t bytes) const {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (!is_this_node() || std::align(page, page, begin, bytes) == nullptr) return;
  const Bitmap node = new_bitmap();
  hwloc_bitmap_only(node.get(), static_cast<unsigned>(number));
  // Without HWLOC_MEMBIND_STRICT, a full node overflows to the others.
  hwloc_set_area_membind(handle_.get(), begin, bytes - bytes % page, node.get(), HWLOC_MEMBIND_BIND,
                         HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_MIGRATE);
}

}  // namespace ferry
