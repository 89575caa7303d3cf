#include "training/remote_device.hpp"

#include "api/training/tensors.hpp"

using namespace ferry;
using namespace ferry::api;

ferry_status ferry_parse_remote_device(const char* text, ferry_remote_device* parsed) {
  return guarded(__func__, [&] {
    sized(parsed, "parsed", "ferry_remote_device");
    *parsed = training::parse_remote_device(&required(text, "text"));
  });
}
