#include "health/mismatches.hpp"

namespace ferry {

void Mismatches::on_mismatch(const Receive& receive, const Envelope& message) {
  Context& context = *receive.context;
  if (message.collective()) {
    const Signature own = receive.envelope.signature();
    const Signature* mine = message.tag == receive.envelope.tag
                                ? &own
                                : context.calls.find(context.calls.number_of(message.tag));
    return fail(context, message.source, message.tag, message.signature(), mine);
  }
  failures_.fail(
      context,
      {FERRY_ERR_MISMATCH,
       join("message with tag ", message.tag, " on \"", context.name, "\": rank ", message.source,
            " sent ", message.size / element_bytes(message.dtype), " ", dtype_name(message.dtype),
            ", rank ", context.rank, " receives ", dtype_name(receive.envelope.dtype))});
}

void Mismatches::inspect() {
  // A failure drops the context's messages, so the search then starts again.
  const auto fails_its_context = [&](const Unexpected& message) {
    const Envelope envelope = message.envelope;
    Context& context = *messenger_.contexts.find(envelope.context);
    if (check_call(context, envelope.source, envelope.tag, envelope.signature())) return true;
    if (context.calls.number_of(envelope.tag) > context.calls.finished) return false;
    fail(context, envelope.source, envelope.tag, envelope.signature(), nullptr);
    return true;
  };
  while (messenger_.matcher.unexpected_collectives().find(fails_its_context)) continue;
}

bool Mismatches::check_call(Context& context, int rank, uint32_t tag, const Signature& theirs) {
  const Signature* recorded = context.calls.find(context.calls.number_of(tag));
  if (recorded == nullptr) return false;
  Signature mine = *recorded;
  if (has_pair_counts(mine.operation) || context.leeway.allows_short_blocks(mine.operation))
    mine.count = theirs.count;
  if (mine == theirs) return false;
  fail(context, rank, tag, theirs, &mine);
  return true;
}

void Mismatches::check_nothing_is_missing(Context& context, int rank, uint64_t finished) {
  const Receive* open = messenger_.matcher.find_collective_receive(context, rank);
  if (open != nullptr && context.calls.started() <= finished)
    fail(context, rank, open->envelope.tag, open->envelope.signature(), nullptr);
}

void Mismatches::fail(Context& context, int rank, uint32_t tag, const Signature& theirs,
                      const Signature* mine) {
  const std::string difference =
      mine != nullptr && *mine != theirs
          ? contrast(rank, theirs, context.rank, *mine)
          : join("rank ", rank, " and rank ", context.rank, " made different calls");
  const std::string title = context.title(theirs.operation, context.calls.number_of(tag));
  failures_.fail(context, {FERRY_ERR_MISMATCH, join(title, ": ", difference)});
}

}  // namespace ferry
