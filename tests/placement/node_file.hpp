#pragma once

#include <sys/mman.h>

#include <fstream>

#include "../topology/node_xml.hpp"
#include "base/descriptor.hpp"

namespace fixture {

// A GPU and a NIC on each socket. The GPUs have the stand-in driver's bus ids.
inline Node standin_node() {
  return {.gpus_per_switch = 1, .nics_per_switch = 1, .first_gpu_bus = 0xf0};
}

// A file that leaves nothing behind, and that child processes can read too.
class TextFile {
 public:
  explicit TextFile(const std::string& text) : file_(memfd_create("topology", MFD_CLOEXEC)) {
    std::ofstream(path()) << text;
  }

  std::string path() const {
    return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_.get());
  }

 private:
  ferry::Descriptor file_;
};

}  // namespace fixture
