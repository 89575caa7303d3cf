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

// INVALID for a signal that cannot give notice, or does already.
void check_signal(int number);
void take_from_signal(int number);

// The notice falls due after `delay`, unless an earlier one does first. False if none are being
// taken. Async-signal-safe.
bool give(Duration delay);

// For one thread. False if it was stopped first.
bool await_due(const std::stop_token& stop);

}  // namespace ferry::notice
