#include "messages.hpp"

#include <ferry/layout.h>

#include <memory>
#include <optional>
#include <set>
#include <sstream>

#include "../ranks/support/buffer.hpp"

namespace ranks {
namespace {

// What both ends know.
struct Message {
  size_t count() const { return rows * columns; }
  size_t width() const { return ferry_dtype_size(dtype); }

  Bytes payload() const {
    Bytes bytes(count() * width());
    write_pattern(bytes.data(), bytes.size(), stream);
    return bytes;
  }

  std::string describe() const {
    std::ostringstream text;
    text << "message from rank " << source << " to rank " << target << " (tag " << tag << ", count "
         << count() << ", dtype " << dtype << "): ";
    return text.str();
  }

  int source, target, tag;
  ferry_dtype dtype;
  size_t rows, columns;
  uint64_t stream;
};

Message draw_message(Dice& dice, const Traffic& traffic, int source, int target, int tag) {
  const ferry_dtype dtype = FERRY_BYTE + dice.below<int>(FERRY_FLOAT8_E5M2);
  const size_t count = dice.count(ferry_dtype_size(dtype), traffic.largest_bytes);
  size_t rows = 1 + dice.below(8U);
  while (count % rows != 0) --rows;
  return {source, target, tag, dtype, rows, count / rows, dice.next()};
}

// A message's rows in a wider array, perhaps from the last to the first.
class View {
 public:
  View(const Message& message, Dice& dice)
      : extents_{message.rows, message.columns},
        width_(message.width()),
        step_(width_ * (1 + dice.below(3U))),
        pitch_(step_ * (message.columns + 1 + dice.below(3U))),
        reversed_(dice.one_in(3)) {
    const std::array strides{static_cast<ptrdiff_t>(pitch_) * (reversed_ ? -1 : 1),
                             static_cast<ptrdiff_t>(step_)};
    ferry_layout* made = nullptr;
    expect_ok(ferry_layout_strided(2, extents_.data(), strides.data(), FERRY_ORDER_C, message.dtype,
                                   &made));
    layout_.reset(made);
  }

  const ferry_layout* layout() const { return layout_.get(); }
  size_t row_offset(size_t row) const { return (reversed_ ? extents_[0] - 1 - row : row) * pitch_; }

  Bytes spread(const Bytes& packed) const {
    Bytes array = blank(extents_[0] * pitch_);
    for (size_t i = 0; i < packed.size() / width_; ++i) {
      const size_t offset = row_offset(i / extents_[1]) + i % extents_[1] * step_;
      std::memcpy(&array[offset], &packed[i * width_], width_);
    }
    return array;
  }

 private:
  std::array<size_t, 2> extents_;
  size_t width_, step_, pitch_;
  bool reversed_;
  std::unique_ptr<ferry_layout, decltype(&ferry_layout_destroy)> layout_{nullptr,
                                                                         ferry_layout_destroy};
};

// One end of a message, with choices that the other end does not know.
class End {
 public:
  End(ferry_p2p_kind kind, const Message& message, bool in_batch, Dice& dice)
      : message_(message), op_{kind,          nullptr,        message.count(),
                               message.dtype, message.target, message.tag,
                               nullptr,       nullptr,        {}} {
    if (in_batch && dice.one_in(2)) op_.layout = view_.emplace(message, dice).layout();
    if (kind == FERRY_RECV) vary_receive(dice);
    const Bytes empty = blank(op_.count * message.width());
    expected_ = truncated() ? empty : message.payload();
    expected_.resize(empty.size(), unwritten);
    if (view_) expected_ = view_->spread(expected_);
    buffer_.emplace(kind == FERRY_SEND ? expected_ : blank(expected_.size()), default_memory,
                    dice.below(3U) * message.width());
    op_.buffer = buffer_->data(view_ ? view_->row_offset(0) : 0);
  }
  End(const End&) = delete;
  End& operator=(const End&) = delete;

  const ferry_p2p& op() const { return op_; }
  bool truncated() const { return op_.count < message_.count(); }

  void expect_envelope(const ferry_message& got, ferry_status status) const {
    expect_message(got, message_.source, message_.tag, message_.count(), status);
  }

  void check() const {
    if (op_.kind == FERRY_RECV) expect_envelope(got_, truncated() ? FERRY_ERR_TRUNCATED : FERRY_OK);
    const std::string difference = buffer_->difference(expected_);
    if (difference.empty()) return;
    report_failure(message_.describe() + (op_.kind == FERRY_SEND ? "input: " : "output: ") +
                   difference + (view_ ? ", with a layout" : ""));
  }

 private:
  // No wildcard here can take another message: earlier ones have earlier receives.
  void vary_receive(Dice& dice) {
    op_.got = &got_;
    op_.peer = message_.source;
    if (dice.one_in(3)) {
      op_.tag = FERRY_ANY_TAG;
    } else if (message_.tag != 0 && dice.one_in(2)) {
      op_.peer = FERRY_ANY_SOURCE;
    }
    if (view_) return;
    if (dice.one_in(4)) op_.count += dice.below(100U);
    if (op_.count > 0 && dice.one_in(16)) op_.count = dice.below(op_.count);
  }

  Message message_;
  ferry_p2p op_;
  ferry_message got_{};
  std::optional<View> view_;
  std::optional<Buffer> buffer_;
  Bytes expected_;
};

using Ends = std::vector<std::shared_ptr<End>>;

Ledger::Check check_of(Ends all) {
  return [ends = std::move(all)](ferry_status status) {
    bool truncated = false;
    for (const std::shared_ptr<End>& end : ends) {
      end->check();
      truncated |= end->truncated();
    }
    if (status == (truncated ? FERRY_ERR_TRUNCATED : FERRY_OK)) return;
    report_failure(std::string("a message call must not give ") + ferry_status_name(status));
  };
}

void start_end(Ledger& ledger, ferry_comm comm, const std::shared_ptr<End>& end,
               Ledger::Blocking blocking) {
  const ferry_p2p& op = end->op();
  if (op.kind == FERRY_RECV && ledger.dice().one_in(8)) {
    ferry_message got{};
    if (!ledger.note(comm, ferry_probe(comm, op.dtype, op.peer, op.tag, &got))) return;
    end->expect_envelope(got, FERRY_OK);
  }
  const auto post = [&](ferry_request* request) {
    return op.kind == FERRY_SEND
               ? ferry_isend(comm, op.buffer, op.count, op.dtype, op.peer, op.tag, request)
               : ferry_irecv(comm, op.buffer, op.count, op.dtype, op.peer, op.tag, op.got, request);
  };
  ledger.start(comm, blocking, post, check_of({end}));
}

void start_send(Ledger& ledger, ferry_comm comm, const Message& message) {
  const bool to_self = message.source == message.target;
  start_end(ledger, comm, std::make_shared<End>(FERRY_SEND, message, false, ledger.dice()),
            to_self ? Ledger::Blocking::forbidden : Ledger::Blocking::allowed);
}

// All ranks go through the messages in one order, so blocking on any cannot deadlock.
void start_one_by_one(Ledger& ledger, ferry_comm comm, const std::vector<Message>& messages) {
  for (const Message& message : messages) {
    if (message.source == ferry_rank(comm)) start_send(ledger, comm, message);
    if (message.target != ferry_rank(comm)) continue;
    start_end(ledger, comm, std::make_shared<End>(FERRY_RECV, message, false, ledger.dice()),
              Ledger::Blocking::allowed);
  }
}

void start_batch(Ledger& ledger, ferry_comm comm, const std::vector<Message>& messages) {
  Ends ends;
  const auto kinds = ledger.dice().one_in(2) ? std::array{FERRY_SEND, FERRY_RECV}
                                             : std::array{FERRY_RECV, FERRY_SEND};
  std::vector<ferry_p2p> ops;
  for (const ferry_p2p_kind kind : kinds) {
    for (const Message& message : messages) {
      if ((kind == FERRY_SEND ? message.source : message.target) != ferry_rank(comm)) continue;
      ends.push_back(std::make_shared<End>(kind, message, true, ledger.dice()));
      ops.push_back(ends.back()->op());
    }
  }
  const auto post = [&](ferry_request* request) {
    return ferry_batch_isend_irecv(comm, ops.data(), ops.size(), request);
  };
  ledger.start(comm, Ledger::Blocking::allowed, post, check_of(std::move(ends)));
}

// The receiver's side of a race: one message from each member.
struct Race {
  std::vector<Message> messages;
  std::set<int> heard;
};

void start_racing_receive(Ledger& ledger, ferry_comm comm, const std::shared_ptr<Race>& race) {
  const Message& any = race->messages.front();
  const auto buffer = std::make_shared<Buffer>(blank(any.count() * any.width()));
  const auto got = std::make_shared<ferry_message>();
  const auto post = [&](ferry_request* request) {
    return ferry_irecv(comm, buffer->data(), any.count(), any.dtype, FERRY_ANY_SOURCE, any.tag,
                       got.get(), request);
  };
  ledger.start(comm, Ledger::Blocking::allowed, post, [race, buffer, got](ferry_status) {
    const Message& message = race->messages.at(static_cast<size_t>(got->source));
    expect_message(*got, message.source, message.tag, message.count());
    const std::string problem = race->heard.insert(got->source).second
                                    ? buffer->difference(message.payload())
                                    : "received twice";
    if (!problem.empty()) report_failure("racing " + message.describe() + problem);
  });
}

}  // namespace

void start_messages(Ledger& ledger, const Traffic& traffic) {
  Dice dice(traffic.seed);
  std::vector<Message> messages;
  for (int i = dice.below(tags_per_traffic); i >= 0; --i) {
    const int source = dice.below(ferry_size(traffic.comm));
    const int target = dice.below(ferry_size(traffic.comm));
    const int tag = dice.one_in(3) ? 0 : traffic.first_tag + i;
    messages.push_back(draw_message(dice, traffic, source, target, tag));
  }
  (ledger.dice().one_in(2) ? start_batch : start_one_by_one)(ledger, traffic.comm, messages);
}

void start_race(Ledger& ledger, const Traffic& traffic) {
  Dice dice(traffic.seed);
  const int rank = ferry_rank(traffic.comm);
  const int size = ferry_size(traffic.comm);
  const auto race = std::make_shared<Race>();
  Message message = draw_message(dice, traffic, 0, dice.below(size), traffic.first_tag);
  for (; message.source < size; ++message.source, ++message.stream) {
    race->messages.push_back(message);
  }
  start_send(ledger, traffic.comm, race->messages[static_cast<size_t>(rank)]);
  for (int i = 0; i < size && rank == message.target; ++i) {
    start_racing_receive(ledger, traffic.comm, race);
  }
}

}  // namespace ranks
