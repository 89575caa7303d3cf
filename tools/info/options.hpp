#pragma once

#include <optional>
#include <string>

namespace info {

struct Options {
  std::optional<std::string> topology;
  std::optional<int> ranks;
  bool json = false;
  bool copies = false;
  std::optional<int> exit_status;  // the command line has been answered already

  bool plans() const { return topology || ranks; }
};

Options parse_options(int argc, char** argv);

}  // namespace info
