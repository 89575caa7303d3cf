// What the devices say about themselves.
#include <cstdio>
#include <cstring>

#include "standin.hpp"

namespace standin {
namespace {

int device_attribute(CUdevice_attribute name, size_t device) {
  switch (name) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED: return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return 0xf0 + static_cast<int>(device);
    default: return 0;
  }
}

}  // namespace

size_t device_index(int device) {
  require(device >= 0 && device < device_count, CUDA_ERROR_INVALID_DEVICE);
  return static_cast<size_t>(device);
}

bool can_reach(int device, int other_device) {
  return device_index(device) == device_index(other_device) ||
         !switched_on("STANDIN_NO_PEER_ACCESS");
}

}  // namespace standin

using namespace standin;

CUresult cuDeviceGetCount(int* count) {
  return entry([&] { *count = device_count; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return entry([&] { *device = static_cast<CUdevice>(device_index(ordinal)); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  return entry([&] { snprintf(name, static_cast<size_t>(length), "Ferry stand-in GPU"); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return entry([&] { memset(uuid, static_cast<int>(device_index(device)) + 1, sizeof *uuid); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device) {
  return entry([&] { *value = device_attribute(name, device_index(device)); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  return entry([&] { *bytes = device_bytes; });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return entry([&] { *can = can_reach(device, peer) && device != peer; });
}
