// A plan of short messages on one node, made ready to be run straight through by a blocking call.
//
// Such a call is over in the time that it takes to post its transfers. Where a step cannot be done
// at once the sprint stops, and the executor takes the same plan on from that step.
#pragma once

#include <vector>

#include "collective/plan.hpp"
#include "engine/collective.hpp"
#include "message/shortcut.hpp"

namespace ferry {

class Sprint {
 public:
  using Buffers = std::array<std::byte*, 3>;  // by Role

  // False if the plan does not suit. Reorders the steps of each round.
  bool prepare(Plan& plan, const Signature& signature, const Context& context, Shortcut shortcut);

  bool needs_scratch() const { return needs_scratch_; }

  // Gives the index of the step at which it stopped, or `finished`. `once_sent` runs once, as soon
  // as no peer is waiting for this rank, and says whether it may spin.
  static constexpr size_t finished = SIZE_MAX;
  template <typename OnceSent>
  [[gnu::always_inline]] size_t run(Shortcut shortcut, const Buffers& buffers, uint32_t number,
                                    const Reduction& reduction, OnceSent once_sent) const {
    const auto at = [&](Place place) {
      return buffers[static_cast<size_t>(place.role)] + place.offset;
    };
    const auto send = [&](const Stride& stride) __attribute__((always_inline)) {
      return shortcut.send(*stride.peer, stride.envelope, number, at(stride.source));
    };
    const Stride* stride = strides_.data();
    const Stride* const end = stride + strides_.size();
    while (stride != end && stride->verb == Verb::send && send(*stride)) ++stride;
    const bool may_spin = once_sent();

    for (; stride != end; ++stride) {
      const Stride& s = *stride;
      const auto receive = [&](auto take) __attribute__((always_inline)) {
        const auto is_awaited = [&](const Envelope& envelope) {
          return envelope.tag == number && envelope.equals_but_for_tag(s.envelope);
        };
        return shortcut.receive(*s.peer, true, s.envelope.size, may_spin, is_awaited, take);
      };
      if (s.verb == Verb::receive) {
        if (!receive([&](const Envelope&, Bytes payload) {
              plain_copy(at(s.target), payload.data(), payload.size());
            })) {
          return s.step;
        }
      } else if (s.verb == Verb::receive_reduce) {
        if (!receive([&](const Envelope&, Bytes payload) {
              reduce(reduction, {at(s.target), s.target.form}, {at(s.source), s.source.form},
                     {payload.data(), s.other.form}, s.count);
            })) {
          return s.step;
        }
      } else if (s.verb == Verb::copy) {
        copy_bytes(at(s.target), at(s.source), s.envelope.size);
      } else if (s.verb == Verb::reduce) {
        reduce(reduction, {at(s.target), s.target.form}, {at(s.source), s.source.form},
               {at(s.other), s.other.form}, s.count);
      } else if (!send(s)) {
        return s.step;
      }
    }
    return finished;
  }

 private:
  struct Place {
    uint32_t offset = 0;
    Role role{};
    Form form{};
  };

  // A step, with all worked out that does not change from call to call.
  struct Stride {
    Verb verb{};
    uint32_t step = 0;
    uint32_t count = 0;
    Place target, source, other;
    Peer* peer = nullptr;
    Envelope envelope;  // that it sends or awaits; of a copy, only the size
  };

  std::vector<Stride> strides_;
  bool needs_scratch_ = false;
};

}  // namespace ferry
