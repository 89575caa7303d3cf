// NCCL, loaded at run time. This declares the little of nccl.h that Ferry uses, as of version 2.14.
#pragma once

#include <ferry.h>

#include <cstddef>
#include <optional>

namespace ferry::nccl {

inline constexpr int oldest_version = 21400;  // the first with non-blocking communicators

enum class Result : int { success = 0, in_progress = 7 };
enum class Type : int {
  int8 = 0,
  uint8 = 1,
  int32 = 2,
  uint32 = 3,
  int64 = 4,
  uint64 = 5,
  float16 = 6,
  float32 = 7,
  float64 = 8,
  bfloat16 = 9
};
enum class Op : int { sum = 0, prod = 1, max = 2, min = 3, avg = 4 };

// Nothing if NCCL lacks it.
std::optional<Type> type_of(ferry_dtype dtype);

struct UniqueId {
  char bytes[128];
};

// Later versions have more fields, and give them their defaults.
struct Config {
  size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = oldest_version;
  int blocking = 0;
};

using Comm = void*;
using Stream = void*;

// Member, NCCL's name, and type.
#define FERRY_NCCL_CALLS(X)                                                                        \
  X(get_version, ncclGetVersion, Result(int*))                                                     \
  X(get_unique_id, ncclGetUniqueId, Result(UniqueId*))                                             \
  X(init_rank, ncclCommInitRankConfig, Result(Comm*, int, UniqueId, int, Config*))                 \
  X(finalize, ncclCommFinalize, Result(Comm))                                                      \
  X(destroy, ncclCommDestroy, Result(Comm))                                                        \
  X(abort, ncclCommAbort, Result(Comm))                                                            \
  X(get_async_error, ncclCommGetAsyncError, Result(Comm, Result*))                                 \
  X(error_string, ncclGetErrorString, const char*(Result))                                         \
  X(last_error, ncclGetLastError, const char*(Comm))                                               \
  X(group_start, ncclGroupStart, Result())                                                         \
  X(group_end, ncclGroupEnd, Result())                                                             \
  X(all_reduce, ncclAllReduce, Result(const void*, void*, size_t, Type, Op, Comm, Stream))         \
  X(reduce, ncclReduce, Result(const void*, void*, size_t, Type, Op, int, Comm, Stream))           \
  X(reduce_scatter, ncclReduceScatter, Result(const void*, void*, size_t, Type, Op, Comm, Stream)) \
  X(broadcast, ncclBroadcast, Result(const void*, void*, size_t, Type, int, Comm, Stream))         \
  X(all_gather, ncclAllGather, Result(const void*, void*, size_t, Type, Comm, Stream))             \
  X(send, ncclSend, Result(const void*, size_t, Type, int, Comm, Stream))                          \
  X(receive, ncclRecv, Result(void*, size_t, Type, int, Comm, Stream))

struct Library {
  template <typename Function>
  using Pointer = Function*;
// NOLINTNEXTLINE(bugprone-macro-parentheses): member is a name being declared
#define FERRY_DECLARE(member, name, type) Pointer<type> member = nullptr;
  FERRY_NCCL_CALLS(FERRY_DECLARE)
#undef FERRY_DECLARE
  int version = 0;
};

// The libnccl.so.2 that the process has or can find. Null if there is none, or it is too old.
const Library* library();

}  // namespace ferry::nccl
