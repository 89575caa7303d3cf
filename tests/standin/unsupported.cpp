// Calls that UCX's CUDA module links against, but can do without.

constexpr int not_supported = 801;  // CUDA_ERROR_NOT_SUPPORTED

#define UNSUPPORTED(name) \
  extern "C" [[gnu::visibility("default")]] int name() { return not_supported; }

UNSUPPORTED(cuMemPoolDestroy)
UNSUPPORTED(cuMemPoolExportPointer)
UNSUPPORTED(cuMemPoolExportToShareableHandle)
UNSUPPORTED(cuMemPoolImportFromShareableHandle)
UNSUPPORTED(cuMemPoolImportPointer)
UNSUPPORTED(cuMemPoolSetAccess)
