// Ends a wait for messages when the ranks that could end it have left.
#pragma once

#include "engine/stall.hpp"

namespace ferry {

// With `asks`, also questions the awaited ranks that are not known to have left.
void judge_departures(Exchange& exchange, const Wait& wait, const Stall& stall, bool asks);

}  // namespace ferry
