// Stream memory operations: writing a value, and waiting for one.
#include <type_traits>

#include "allocations.hpp"
#include "streams.hpp"

namespace standin {
namespace {

template <typename Word>
void require_word(CUdeviceptr address) {
  const Kind kind = resolve(address, sizeof(Word), writing).kind;
  require(kind != Kind::pageable && kind != Kind::managed && address % sizeof(Word) == 0);
}

template <typename Word>
std::atomic_ref<Word> word_at(CUdeviceptr address) {
  return std::atomic_ref(*reinterpret_cast<Word*>(reach(address, sizeof(Word))));
}

template <typename Word>
bool satisfies(Word found, Word value, unsigned condition) {
  switch (condition) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<Word>>(found - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return found == value;
    case CU_STREAM_WAIT_VALUE_AND: return (found & value) != 0;
    default: return ~(found | value) != 0;
  }
}

template <typename Word>
CUresult write_value(CUstream stream, CUdeviceptr address, Word value, unsigned flags) {
  return entry([&] {
    require(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    require_word<Word>(address);
    submit(stream, {.run = [=] { word_at<Word>(address).store(value); }, .urgent = true});
  });
}

template <typename Word>
CUresult wait_value(CUstream stream, CUdeviceptr address, Word value, unsigned flags) {
  return entry([&] {
    require((flags & CU_STREAM_WAIT_VALUE_FLUSH) == 0, CUDA_ERROR_NOT_SUPPORTED);
    require(flags <= CU_STREAM_WAIT_VALUE_NOR);
    require_word<Word>(address);
    const auto reached = [=] { return satisfies(word_at<Word>(address).load(), value, flags); };
    submit(stream, {.may_start = reached});
  });
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations,
                            unsigned flags) {
  ++standin_counters.memory_operations;
  CUresult result = count < 256 && flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  for (unsigned i = 0; i < count && result == CUDA_SUCCESS; ++i) {
    const auto& write = operations[i].writeValue;
    const auto& wait = operations[i].waitValue;
    switch (operations[i].operation) {
      case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        result = write_value(stream, write.address, write.value, write.flags);
        break;
      case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        result = write_value(stream, write.address, write.value64, write.flags);
        break;
      case CU_STREAM_MEM_OP_WAIT_VALUE_32:
        result = wait_value(stream, wait.address, wait.value, wait.flags);
        break;
      case CU_STREAM_MEM_OP_WAIT_VALUE_64:
        result = wait_value(stream, wait.address, wait.value64, wait.flags);
        break;
      default: result = CUDA_ERROR_NOT_SUPPORTED;
    }
  }
  return result;
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr word, cuuint32_t value, unsigned flags) {
  return write_value(stream, word, value, flags);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr word, cuuint64_t value, unsigned flags) {
  return write_value(stream, word, value, flags);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr word, cuuint32_t value, unsigned flags) {
  return wait_value(stream, word, value, flags);
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr word, cuuint64_t value, unsigned flags) {
  return wait_value(stream, word, value, flags);
}
