// The thread that waits for requests on the application's behalf, and calls it back. Every call
// needs the lock, and may let go of it.
#pragma once

#include <ferry/callback.h>

#include "api/entry.hpp"

namespace ferry::api::callbacks {

// A null request counts as finished.
void add(Runtime& runtime, Request* request, ferry_completion function, void* context);
// Lets the thread leave a communicator whose request has finished.
void let_catch_up();
// Withdraws receives that nothing has matched, waits for the other requests and for every callback,
// and ends the thread.
void finish_all();
// For a process that is exiting: takes the thread out of Ferry for good.
void abandon();

}  // namespace ferry::api::callbacks
