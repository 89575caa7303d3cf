// A program for tests/rigs/nccl-header, which has NVIDIA's nccl.h and library.
#include <nccl.h>

#include <type_traits>

#include "gpu/nccl_library.hpp"

using namespace ferry::nccl;

// NCCL's type for each of Ferry's.
template <typename T> struct Theirs { using type = T; };
template <> struct Theirs<Result> { using type = ncclResult_t; };
template <> struct Theirs<Type> { using type = ncclDataType_t; };
template <> struct Theirs<Op> { using type = ncclRedOp_t; };
template <> struct Theirs<UniqueId> { using type = ncclUniqueId; };
template <> struct Theirs<Config> { using type = ncclConfig_t; };
template <typename T> struct Theirs<T*> { using type = typename Theirs<T>::type*; };
template <typename R, typename... A> struct Theirs<R(A...)> {
  using type = typename Theirs<R>::type(typename Theirs<A>::type...);
};

// Ferry holds communicators and streams as plain pointers.
template <typename T> struct Plain { using type = T; };
template <> struct Plain<ncclComm_t> { using type = Comm; };
template <> struct Plain<ncclComm_t*> { using type = Comm*; };
template <> struct Plain<cudaStream_t> { using type = Stream; };
template <typename R, typename... A> struct Plain<R(A...)> {
  using type = R(typename Plain<A>::type...);
};

#define SAME(member, name, ours) \
  static_assert(std::is_same_v<Theirs<ours>::type, Plain<decltype(name)>::type>, #name);
FERRY_NCCL_CALLS(SAME)

constexpr bool same(auto ours, auto theirs) { return sizeof ours == sizeof theirs && int(ours) == int(theirs); }
static_assert(same(Result::success, ncclSuccess) && same(Result::in_progress, ncclInProgress));
static_assert(same(Type::int8, ncclInt8) && same(Type::uint8, ncclUint8) &&
              same(Type::int32, ncclInt32) && same(Type::uint32, ncclUint32) &&
              same(Type::int64, ncclInt64) && same(Type::uint64, ncclUint64) &&
              same(Type::float16, ncclFloat16) && same(Type::bfloat16, ncclBfloat16) &&
              same(Type::float32, ncclFloat32) && same(Type::float64, ncclFloat64));
static_assert(same(Op::sum, ncclSum) && same(Op::prod, ncclProd) && same(Op::max, ncclMax) &&
              same(Op::min, ncclMin) && same(Op::avg, ncclAvg));
static_assert(sizeof(UniqueId) == sizeof(ncclUniqueId));
static_assert(offsetof(Config, magic) == offsetof(ncclConfig_t, magic) &&
              offsetof(Config, version) == offsetof(ncclConfig_t, version) &&
              offsetof(Config, blocking) == offsetof(ncclConfig_t, blocking));
static_assert(NCCL_VERSION(2, 14, 0) == oldest_version);

int main() {
  const ncclConfig_t theirs = NCCL_CONFIG_INITIALIZER;
  return library() == nullptr || library()->version != NCCL_VERSION_CODE || theirs.magic != Config().magic;
}
