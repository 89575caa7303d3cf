#pragma once

#include <ferry/remote_device.h>

#include <string_view>

namespace ferry::training {

// Throws INVALID, with the valid forms.
ferry_remote_device parse_remote_device(std::string_view text);

}  // namespace ferry::training
