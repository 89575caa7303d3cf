// The one NVML call that UCX's CUDA module links against.

extern "C" [[gnu::visibility("default")]] const char* nvmlErrorString(int) {
  return "the stand-in driver has no NVML";
}
