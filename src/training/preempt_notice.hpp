// This process's own notice of preemption, from a signal or a call. The state is static, since a
// handler may run at any time.
#pragma once

#include <stop_token>

#include "base/clock.hpp"

namespace ferry::notice {

// Forgets any earlier notice.
void start_taking();
// Puts the program's handlers back. Safe in a fork's child.
void stop_taking();

// Throws INVALID for a signal that cannot be used for notices, or is in use already.
void check_signal(int number);
void take_from_signal(int number);

// The notice takes effect after `delay`, unless an earlier one does first. Returns false if notices
// are not enabled. Async-signal-safe.
bool give(Duration delay);

// Waits for a notice to take effect, on one thread only. Returns false if it was stopped first.
bool await_due(const std::stop_token& stop);

}  // namespace ferry::notice
