// Writes hwloc's XML for made-up nodes.
#pragma once

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>

namespace fixture {

// Every NUMA node is alike. Devices are numbered in order: GPU n has bus first_gpu_bus + n, and
// NIC n is mlx5_n. Core c has the hardware threads c, c + cores, and so on, as on most x86 nodes.
struct Node {
  int sockets = 2;
  int numa_per_socket = 1;
  int cores_per_numa = 4;
  int threads = 1;
  int switches_per_numa = 1;
  int gpus_per_switch = 2;
  int nics_per_switch = 2;
  int first_gpu_bus = 0x10;
  const char* gpu_kind = "0302 [10de:20b0]";  // class [vendor:device]
  std::vector<int> down_nics = {};
  std::vector<int> ethernet_nics = {};

  int numa_nodes() const { return sockets * numa_per_socket; }
  int cores() const { return numa_nodes() * cores_per_numa; }
  int switches() const { return numa_nodes() * switches_per_numa; }
  std::string gpu(int number) const { return bus_id(first_gpu_bus + number); }
  static std::string uuid(int number) { return "GPU-" + hex(0xa0 + number, 2) + "5e-0000"; }
  static std::string nic(int number) { return "mlx5_" + std::to_string(number) + ":1"; }

  static std::string hex(unsigned long value, int digits) {
    std::ostringstream text;
    text << std::hex << std::setw(digits) << std::setfill('0') << value;
    return text.str();
  }
  static std::string hex(int value, int digits) {
    return hex(static_cast<unsigned long>(value), digits);
  }
  static std::string bus_id(int bus) { return "0000:" + hex(bus, 2) + ":00.0"; }
};

// For at most 64 hardware threads.
class XmlWriter {
 public:
  explicit XmlWriter(const Node& node) : node_(node) {
    out_
        << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n"
        << "<topology version=\"2.0\">\n";
    open("Machine", 0, cpus(0, node.cores()), bits(0, node.numa_nodes()));
    for (int socket = 0; socket < node.sockets; ++socket) write_socket(socket);
    close();
    out_ << "</topology>\n";
  }

  std::string text() const { return out_.str(); }

 private:
  using Mask = unsigned long;

  static Mask bits(int first, int count) { return ~Mask{0} >> (64 - count) << first; }
  static bool has(const std::vector<int>& list, int number) {
    return std::count(list.begin(), list.end(), number) > 0;
  }

  Mask cpus(int first_core, int count) const {
    Mask mask = 0;
    for (int t = 0; t < node_.threads; ++t) mask |= bits(t * node_.cores() + first_core, count);
    return mask;
  }

  void write_set(const std::string& name, Mask mask) {
    for (const char* prefix : {" ", " complete_"}) {
      out_ << prefix << name << "=\"0x" << Node::hex(mask >> 32, 8) << ",0x"
           << Node::hex(mask & 0xffffffff, 8) << '"';
    }
  }

  void open(const char* type, int number, Mask cpu_mask, Mask numa_mask) {
    out_ << "<object type=\"" << type << "\" os_index=\"" << number << '"';
    write_set("cpuset", cpu_mask);
    write_set("nodeset", numa_mask);
    out_ << ">\n";
  }

  void close(int objects = 1) {
    while (objects-- > 0) out_ << "</object>\n";
  }

  void write_socket(int socket) {
    const int first = socket * node_.numa_per_socket;
    open("Package", socket,
         cpus(first * node_.cores_per_numa, node_.numa_per_socket * node_.cores_per_numa),
         bits(first, node_.numa_per_socket));
    for (int numa = first; numa < first + node_.numa_per_socket; ++numa) write_numa_node(numa);
    close();
  }

  void write_numa_node(int numa) {
    const int first = numa * node_.cores_per_numa;
    open("Group", numa, cpus(first, node_.cores_per_numa), bits(numa, 1));
    open("NUMANode", numa, cpus(first, node_.cores_per_numa), bits(numa, 1));
    close();
    for (int core = first; core < first + node_.cores_per_numa; ++core) {
      open("Core", core, cpus(core, 1), bits(numa, 1));
      for (int cpu = core; cpu < node_.cores() * node_.threads; cpu += node_.cores()) {
        open("PU", cpu, bits(cpu, 1), bits(numa, 1));
        close();
      }
      close();
    }
    out_ << R"(<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[00-ff]">)"
            "\n";
    if (numa == 0) {
      open_device(1, "0300 [1a03:2000]");  // a management board's display adapter
      close();
    }
    for (int i = 0; i < node_.switches_per_numa; ++i) write_switch();
    close(2);
  }

  void open_bridge() {
    out_ << R"(<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[00-ff]" )"
         << R"(pci_busid="0000:00:00.0" pci_type="0604 [10b5:8796] [0000:0000] 00">)"
            "\n";
  }

  void open_device(int bus, const char* kind) {
    out_ << R"(<object type="PCIDev" pci_busid=")" << Node::bus_id(bus) << R"(" pci_type=")" << kind
         << " [0000:0000] 00\">\n";
  }

  void open_os_device(const std::string& name, int type) {
    out_ << R"(<object type="OSDev" name=")" << name << R"(" osdev_type=")" << type << "\">\n";
  }

  void write_info(const char* name, const std::string& value) {
    out_ << R"(<info name=")" << name << R"(" value=")" << value << "\"/>\n";
  }

  void write_switch() {
    open_bridge();  // the root port
    open_bridge();
    for (int i = 0; i < node_.gpus_per_switch; ++i, ++gpus_) {
      open_bridge();
      open_device(node_.first_gpu_bus + gpus_, node_.gpu_kind);
      open_os_device("nvml" + std::to_string(gpus_), 1);
      write_info("NVIDIAUUID", Node::uuid(gpus_));
      close(3);
    }
    for (int i = 0; i < node_.nics_per_switch; ++i, ++nics_) {
      open_bridge();
      open_device(0x80 + nics_, "0207 [15b3:101b]");
      open_os_device("mlx5_" + std::to_string(nics_), 3);
      write_info("Port1State", has(node_.down_nics, nics_) ? "1" : "4");
      write_info("Port1LID", has(node_.ethernet_nics, nics_) ? "0x0" : "0x2a");
      close(3);
    }
    close(2);
  }

  const Node& node_;
  std::ostringstream out_;
  int gpus_ = 0;
  int nics_ = 0;
};

inline std::string xml_of(const Node& node) { return XmlWriter(node).text(); }

}  // namespace fixture
