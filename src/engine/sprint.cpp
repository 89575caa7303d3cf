#include "engine/sprint.hpp"

namespace ferry {
namespace {

bool suits_a_sprint(const Step& step, size_t bytes, const Peer* peer) {
  if (step.verb == Verb::convert || step.verb == Verb::fill_identity) return false;
  if (std::max({step.target.offset, step.source.offset, step.other.offset}) > UINT32_MAX) {
    return false;
  }
  if (!is_transfer(step.verb)) return bytes <= Shortcut::largest_message;
  // Posted, a longer one is written once for all its readers.
  if (step.verb == Verb::publish && bytes > whole_payload_limit) return false;
  return peer != nullptr && Shortcut::suits(*peer, bytes);
}

}  // namespace

bool Sprint::prepare(Plan& plan, const Signature& signature, const Context& context,
                     Shortcut shortcut) {
  plan.put_sends_first_and_receives_last();
  strides_.clear();
  needs_scratch_ = false;
  const auto place = [](Slice slice) {
    return Place{static_cast<uint32_t>(slice.offset), slice.role, slice.form};
  };
  for (const Step& step : plan.steps()) {
    if (step.verb == Verb::end_round) continue;
    const bool sends = is_send(step.verb);
    const bool fuses = step.verb == Verb::receive_reduce;
    const Slice moved = sends ? step.source : fuses ? step.other : step.target;
    const size_t bytes = plan.bytes(moved.form, step.count);
    Peer* peer = is_transfer(step.verb) ? shortcut.neighbour(context, step.peer) : nullptr;
    if (!suits_a_sprint(step, bytes, peer)) return false;

    Stride stride{.verb = sends ? Verb::send : step.verb,
                  .step = static_cast<uint32_t>(&step - plan.steps().data()),
                  .count = static_cast<uint32_t>(step.count),
                  .target = place(step.target),
                  .source = place(step.source),
                  .other = place(step.other),
                  .peer = peer,
                  .envelope = {.size = bytes,
                               .context = sends ? context.member(step.peer).context : context.id,
                               .source = sends ? context.rank : step.peer}};
    stride.envelope.sign(signature);
    if (bytes == 0) stride.target = stride.source = stride.other = {};  // its buffers may be null
    strides_.push_back(stride);
    needs_scratch_ |= step.target.role == Role::scratch;
  }
  return true;
}

}  // namespace ferry
