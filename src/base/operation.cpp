#include "base/operation.hpp"

#include <array>

#include "base/error.hpp"
#include "base/types.hpp"

namespace ferry {
namespace {

std::string elements(const Signature& call) {
  return join(call.count, " ", dtype_name(call.dtype));
}

std::string whole_call(const Signature& call) {
  const bool sized = call.operation != Operation::barrier && call.operation != Operation::split &&
                     !has_pair_counts(call.operation);
  return join(operation_name(call.operation), sized ? " of " + elements(call) : "");
}

}  // namespace

const char* operation_name(Operation operation) {
  static constexpr std::array names = {
      "barrier",        "broadcast",       "scatter",    "scatterv",    "gather",     "gatherv",
      "all_gather",     "all_gatherv",     "all_to_all", "all_to_allv", "reduce",     "all_reduce",
      "reduce_scatter", "reduce_scatterv", "scan",       "exscan",      "comm_split", "send"};
  return names.at(static_cast<size_t>(operation));
}

std::string describe_arguments(const Signature& call) {
  if (call.operation == Operation::barrier || call.operation == Operation::split) return {};
  return join(has_pair_counts(call.operation) ? dtype_name(call.dtype) : elements(call),
              call.op != 0 ? join(", ", op_name(call.op)) : "",
              has_root(call.operation) ? join(", root ", call.root) : "");
}

std::string name_rank(int rank) {
  return rank == FERRY_ANY_SOURCE ? "any rank" : join("rank ", rank);
}

std::string name_tag(int tag) {
  if (is_group_tag(static_cast<uint32_t>(tag))) return "the members of a new group";
  return tag == FERRY_ANY_TAG ? "any tag" : join("tag ", tag);
}

std::string contrast(int rank, const Signature& call, int other_rank, const Signature& other_call) {
  const auto both = [&](const char* verb, const auto& first, const auto& second) {
    return join("rank ", rank, verb, first, ", rank ", other_rank, verb, second);
  };
  if (call.operation != other_call.operation) {
    return both(" called ", whole_call(call), whole_call(other_call));
  }
  if (call.root != other_call.root) return both(" passed root ", call.root, other_call.root);
  if (call.dtype != other_call.dtype) return both(" passed ", elements(call), elements(other_call));
  if (call.op != other_call.op) {
    return both(" passed operator ", op_name(call.op), op_name(other_call.op));
  }
  const bool listed =
      call.operation == Operation::all_gatherv || call.operation == Operation::reduce_scatterv;
  if (call.count != other_call.count) {
    return both(" passed ", elements(call), other_call.count) + (has_pair_counts(call.operation)
                                                                     ? " for the block between them"
                                                                 : listed ? " in all"
                                                                          : "");
  }
  if (call.operation == Operation::barrier) {
    return join("rank ", rank, " and rank ", other_rank, " did not set the same tuning");
  }
  if (call.op == custom_op) {
    return join("rank ", rank, " and rank ", other_rank, " passed ",
                listed ? "different counts, or " : "", "operators whose elements differ in size");
  }
  if (call.operation == Operation::all_reduce && call.op == FERRY_SUM && call.dtype == FERRY_INT64)
    return join("rank ", rank, " and rank ", other_rank,
                " made different calls, or passed different types or counts");
  const char* scale = listed ? "counts or scales" : "scales";
  return join("rank ", rank, " and rank ", other_rank, " passed different ",
              call.op == scaled_sum ? scale : "counts");
}

}  // namespace ferry
