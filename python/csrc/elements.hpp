// PyTorch's types and operators as Ferry's.
#pragma once

#include <ferry.h>
#include <torch/csrc/distributed/c10d/Types.hpp>

namespace ferry_torch {

using at::Tensor;
using Tensors = std::vector<Tensor>;

// A type that Ferry lacks travels as bytes.
inline ferry_dtype dtype_of(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kBool: return FERRY_BOOL;
    case at::kChar: return FERRY_INT8;
    case at::kShort: return FERRY_INT16;
    case at::kInt: return FERRY_INT32;
    case at::kLong: return FERRY_INT64;
    case at::kByte: return FERRY_UINT8;
    case at::kUInt16: return FERRY_UINT16;
    case at::kUInt32: return FERRY_UINT32;
    case at::kUInt64: return FERRY_UINT64;
    case at::kFloat8_e4m3fn: return FERRY_FLOAT8_E4M3;
    case at::kFloat8_e5m2: return FERRY_FLOAT8_E5M2;
    case at::kHalf: return FERRY_FLOAT16;
    case at::kBFloat16: return FERRY_BFLOAT16;
    case at::kFloat: return FERRY_FLOAT32;
    case at::kDouble: return FERRY_FLOAT64;
    case at::kComplexFloat: return FERRY_COMPLEX64;
    case at::kComplexDouble: return FERRY_COMPLEX128;
    default: return FERRY_BYTE;
  }
}

// In elements of dtype_of.
inline size_t count_of(const Tensor& tensor) {
  return static_cast<size_t>(tensor.numel()) *
         (dtype_of(tensor) == FERRY_BYTE ? tensor.itemsize() : 1);
}

// For tensors of that one's type. PREMUL_SUM is a sum of what `scaled` gives.
inline ferry_op op_of(const c10d::ReduceOp& op, const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(dtype_of(tensor) != FERRY_BYTE,
                              "the back end 'ferry' can move tensors of ", tensor.scalar_type(),
                              ", but not reduce them");
  switch (op.op_) {
    case c10d::ReduceOp::SUM:
    case c10d::ReduceOp::PREMUL_SUM: return FERRY_SUM;
    case c10d::ReduceOp::AVG: return FERRY_AVG;
    case c10d::ReduceOp::PRODUCT: return FERRY_PROD;
    case c10d::ReduceOp::MIN: return FERRY_MIN;
    case c10d::ReduceOp::MAX: return FERRY_MAX;
    case c10d::ReduceOp::BAND: return FERRY_BAND;
    case c10d::ReduceOp::BOR: return FERRY_BOR;
    case c10d::ReduceOp::BXOR: return FERRY_BXOR;
    default: C10_THROW_ERROR(ValueError, "op is not a ReduceOp");
  }
}

// Each rank may have its own factor, so it is applied here and not by Ferry.
inline Tensor scaled(const c10d::ReduceOp& op, const Tensor& input) {
  if (op.op_ != c10d::ReduceOp::PREMUL_SUM) return input;
  const auto* const factor =
      static_cast<const c10d::NCCLPreMulSumSupplement*>(op.supplement_.get());
  TORCH_CHECK_VALUE(factor != nullptr, "PREMUL_SUM needs a factor");
  TORCH_CHECK_VALUE(input.is_floating_point() || input.is_complex(),
                    "PREMUL_SUM needs floating-point tensors");
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return factor->tensor_factor.defined()
             ? input.mul(factor->tensor_factor.squeeze()).to(input.scalar_type())
             : input.mul(factor->double_factor);
}

}  // namespace ferry_torch
