// A node as hwloc sees it.
#pragma once

#include <memory>

#include "topology/machine.hpp"

struct hwloc_topology;

namespace ferry {

class Topology {
 public:
  // Of this node, or of HWLOC_XMLFILE if that is set. The machine is empty if hwloc finds nothing.
  static Topology of_this_node();
  // Throws INVALID, with the file's name.
  static Topology from_file(const std::string& path);
  // `name` is for the error.
  static Topology from_xml(std::string xml, const std::string& name);

  const Machine& machine() const { return machine_; }
  bool was_read_from_xml() const { return from_xml_; }
  // False for a topology from XML, unless HWLOC_THISSYSTEM=1 is set.
  bool is_this_node() const;

  // What this process may run on now.
  Cpus binding() const;
  // Binds all threads of this process.
  void bind(const Cpus& cpus) const;
  // Best effort, for the whole pages in the range.
  void prefer_numa_node(int number, void* begin, size_t bytes) const;

 private:
  Topology();
  bool load();

  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> handle_;
  Machine machine_;
  bool loaded_ = false;
  bool from_xml_ = false;
};

}  // namespace ferry
