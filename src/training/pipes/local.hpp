// Servers on this machine, which need no runtime.
#pragma once

#include <memory>

#include "training/pipes/source.hpp"

namespace ferry::pipes {

enum class Host { thread, process };

std::unique_ptr<ClientEnd> start_server(Host host, const Source& source);

}  // namespace ferry::pipes
