// The request and response loop, which is the same in a thread, a child process and a rank.
#pragma once

#include <span>

#include "training/pipes/source.hpp"

namespace ferry::pipes {

// Returns when every client has closed. Throws if `end` fails, or nothing happens for `patience`.
void serve(ServerEnd& end, const Source& source, std::span<const int> clients, Duration patience);

}  // namespace ferry::pipes
