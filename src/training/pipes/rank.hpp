// A server on another rank. These are collective, and call Ferry as an application does: the
// caller must not hold the library's lock.
#pragma once

#include <memory>

#include "training/pipes/source.hpp"

namespace ferry::pipes {

void serve_ranks(ferry_comm comm, const Source& source, Duration patience);
std::unique_ptr<ClientEnd> connect_to_rank(ferry_comm comm);

}  // namespace ferry::pipes
