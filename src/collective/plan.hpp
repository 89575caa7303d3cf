// A plan is one rank's share of a collective: rounds of steps that name buffers by role and offset.
//
// The executor posts a round's sends and receives, runs its local steps in order meanwhile, and
// starts the next round when all are complete. A plan must therefore hold to these rules:
//  - A send may not complete until its receive is posted.
//  - The k-th message from one rank to another meets the k-th receive from it, with equal bytes.
//  - Within a round, no step touches what a receive writes, and none writes what a send or a
//    receive_reduce reads; a receive_reduce's target may be its own operand. In-place calls alias
//    `in` and `out`. Local steps may use the results of local steps before them.
//  - No message goes from a rank to itself.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/types.hpp"

namespace ferry {

enum class Role : uint8_t { in, out, scratch };

struct Slice {
  Role role = Role::in;
  Form form = Form::input;  // sets the width of an element
  size_t offset = 0;        // in bytes

  bool operator==(const Slice&) const = default;
};

enum class Verb : uint8_t {
  send,            // source to peer
  publish,         // a send; neighbouring ones from one source are written once for all readers
  receive,         // peer to target
  receive_reduce,  // target = source (op) the message, which lands in `other` only if it must
  reduce,          // target = source (op) other
  convert,         // target = source alone, in target's form
  copy,            // target = source, bit for bit
  fill_identity,   // target = the operator's identity
  end_round,
};

constexpr bool is_send(Verb verb) { return verb <= Verb::publish; }
constexpr bool is_transfer(Verb verb) { return verb <= Verb::receive_reduce; }

struct Step {
  Verb verb = Verb::end_round;
  int peer = 0;
  size_t count = 0;  // elements
  Slice target{};
  Slice source{};
  Slice other{};

  // Where a transfer's message comes from or lands.
  Slice message() const {
    return is_send(verb) ? source : verb == Verb::receive_reduce ? other : target;
  }
};

class Plan {
 public:
  // Keeps its storage, so that building a plan again allocates nothing.
  void reset(ferry_dtype dtype) {
    steps_.clear();
    notes_.clear();
    dtype_ = dtype;
    scratch_bytes_ = 0;
    open_messages_ = 0;
  }

  std::span<const Step> steps() const { return steps_; }
  size_t scratch_bytes() const { return scratch_bytes_; }
  int open_messages() const { return open_messages_; }  // in the round that is being written

  size_t bytes(Form form, size_t count) const {
    return count * (form == Form::partial ? partial_bytes(dtype_) : element_bytes(dtype_));
  }

  Slice in(size_t element = 0) const {
    return {Role::in, Form::input, bytes(Form::input, element)};
  }
  Slice out(size_t element = 0) const {
    return {Role::out, Form::result, bytes(Form::result, element)};
  }
  Slice after(Slice slice, size_t elements) const {
    slice.offset += bytes(slice.form, elements);
    return slice;
  }
  // Fresh scratch, which lasts for this pass.
  Slice scratch(Form form, size_t count) {
    constexpr size_t alignment = 64;
    const size_t offset = round_up(scratch_bytes_, alignment);
    scratch_bytes_ = offset + bytes(form, count);
    return {Role::scratch, form, offset};
  }

  // Zeros for a builder to count with, until the next call.
  std::span<size_t> notes(size_t count) {
    notes_.assign(count, 0);
    return notes_;
  }

  void send(int peer, Slice source, size_t count) { add({Verb::send, peer, count, {}, source}); }
  void publish(int peer, Slice source, size_t count) {
    add({Verb::publish, peer, count, {}, source});
  }
  void receive(int peer, Slice target, size_t count) { add({Verb::receive, peer, count, target}); }
  // `landing` is scratch in the message's form. Afterwards its content is undefined.
  void receive_reduce(int peer, Slice target, Slice operand, Slice landing, size_t count) {
    add({Verb::receive_reduce, peer, count, target, operand, landing});
  }
  void reduce(Slice target, Slice left, Slice right, size_t count) {
    add({Verb::reduce, 0, count, target, left, right});
  }
  void convert(Slice target, Slice source, size_t count) {
    add({Verb::convert, 0, count, target, source});
  }
  void copy(Slice target, Slice source, size_t count) {
    add({Verb::copy, 0, count, target, source});
  }
  void fill_identity(Slice target, size_t count) { add({Verb::fill_identity, 0, count, target}); }
  // A plan that has steps ends with this.
  void end_round() {
    if (!steps_.empty() && steps_.back().verb != Verb::end_round) add({});
  }

  // Reorders the steps within each round, so that running them one after another cannot deadlock.
  void put_sends_first_and_receives_last() {
    const auto turn = [](const Step& step) {
      return is_send(step.verb) ? 0 : is_transfer(step.verb) ? 2 : 1;
    };
    const auto earlier = [&](const Step& a, const Step& b) { return turn(a) < turn(b); };
    for (auto round = steps_.begin(), step = round; step != steps_.end(); ++step) {
      if (step->verb == Verb::end_round) {
        round = step + 1;
      } else {  // by insertion, since std::stable_sort allocates
        std::rotate(std::upper_bound(round, step, *step, earlier), step, step + 1);
      }
    }
  }

 private:
  void add(const Step& step) {
    steps_.push_back(step);
    if (is_transfer(step.verb)) ++open_messages_;
    if (step.verb == Verb::end_round) open_messages_ = 0;
  }

  std::vector<Step> steps_;
  std::vector<size_t> notes_;
  ferry_dtype dtype_ = FERRY_BYTE;
  size_t scratch_bytes_ = 0;
  int open_messages_ = 0;
};

}  // namespace ferry
