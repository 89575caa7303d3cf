#include "comm/stream/nccl_route.hpp"

namespace ferry {
namespace {

using nccl::Op;
using nccl::Result;
using nccl::Type;

// A reduction as NCCL knows it.
struct NcclReduction {
  Type type;
  Op op;
  size_t parts = 1;      // of an element
  bool divides = false;  // afterwards, by Ferry's kernel
};

// NCCL's minimum and maximum drop a NaN, it rounds half types at every hop, and its average scales
// each input first.
std::optional<NcclReduction> nccl_reduction(const Reduction& reduction, bool takes_its_arithmetic) {
  const bool has_parts = is_complex(reduction.dtype);
  const std::optional<Type> type = !has_parts ? nccl::type_of(reduction.dtype)
                                   : reduction.dtype == FERRY_COMPLEX64 ? Type::float32
                                                                        : Type::float64;
  if (!type || (is_narrow(reduction.dtype) && !takes_its_arithmetic)) return std::nullopt;
  const size_t parts = has_parts ? 2 : 1;
  const bool may_compare = !is_real(reduction.dtype) || takes_its_arithmetic;
  if (reduction.op == FERRY_SUM) return {{*type, Op::sum, parts}};
  if (reduction.op == FERRY_AVG)
    return {{*type, takes_its_arithmetic ? Op::avg : Op::sum, parts, !takes_its_arithmetic}};
  if (reduction.op == FERRY_PROD && !has_parts) return {{*type, Op::prod}};
  if (reduction.op == FERRY_MIN && may_compare) return {{*type, Op::min}};
  if (reduction.op == FERRY_MAX && may_compare) return {{*type, Op::max}};
  return std::nullopt;
}

}  // namespace

void NcclRoute::join(const nccl::UniqueId& id, std::function<void()> keep_waiting) {
  const ContextScope scope(stream_.gpu());
  nccl_.emplace(id, communicator_.size(), communicator_.rank(), std::move(keep_waiting));
  nccl_->await_readiness();
}

void NcclRoute::check_health() const {
  if (nccl_) nccl_->check_health();
}

void NcclRoute::abort() {
  if (nccl_) nccl_->abort();
}

void NcclRoute::close() {
  if (nccl_) nccl_->close();
}

void NcclRoute::forget() {
  if (nccl_) nccl_->forget();
}

// NCCL matches a pair's messages by their order alone, so both sides go by tag.
void NcclRoute::prepare(StreamCall& call, Workspace& /*workspace*/) {
  for (uint64_t index = 0; ferry_p2p & message : call.messages) message.reserved[0] = index++;
  std::ranges::sort(call.messages, {}, [](const ferry_p2p& message) {
    return std::pair(message.tag, message.reserved[0]);
  });
}

void NcclRoute::queue(StreamCall& call, Workspace& workspace) {
  StreamWords& words = workspace.words();
  if (call.is_captured) stream_.note_replay(words);
  if (!call.collective) {
    queue_group([&](auto transfer) {
      for (const ferry_p2p& message : call.messages) {
        transfer(message.kind == FERRY_SEND, message.buffer,
                 message.count * element_bytes(message.dtype), message.peer);
      }
    });
  } else if (!queue_as_nccls_own(*call.collective, workspace)) {
    queue_plan(*call.collective, workspace);
  }
  if (words.checked < call.number) stream_.await_at_least(words.checked, call.number);
}

bool NcclRoute::queue_as_nccls_own(const CollectiveArguments& arguments, Workspace& workspace) {
  using enum Operation;
  const Call& call = arguments.call;
  const Operation operation = call.operation;
  const bool has_its_own = operation == barrier || operation == broadcast ||
                           operation == all_gather || operation == all_reduce ||
                           operation == reduce || operation == reduce_scatter;
  if (!nccl_ || !has_its_own) return false;
  const std::optional<NcclReduction> sum =
      nccl_reduction(arguments.reduction, takes_its_arithmetic_);
  const Tuning& tuning = communicator_.channel().executor().tuning();
  if (reduces(operation) && (!sum || (tuning.reproducible && call.dtype >= FERRY_FLOAT16)))
    return false;
  if (call.count == 0 && operation != barrier) return true;

  const std::byte* const in = arguments.in.data;
  std::byte* const out =
      operation == barrier ? workspace.memory.on_device(stream_.gpu(), 1) : arguments.out.data;
  const size_t bytes = call.count * element_bytes(call.dtype);
  void* const stream = stream_.flushed();
  nccl_->call([&](const nccl::Library& library, nccl::Comm comm) {
    if (operation == barrier)
      return library.all_reduce(out, out, 1, Type::uint8, Op::max, comm, stream);
    if (operation == broadcast)
      return library.broadcast(in, out, bytes, Type::uint8, call.root, comm, stream);
    if (operation == all_gather)
      return library.all_gather(in, out, bytes, Type::uint8, comm, stream);
    const size_t count = call.count * sum->parts;
    if (operation == reduce)
      return library.reduce(in, out, count, sum->type, sum->op, call.root, comm, stream);
    return (operation == all_reduce ? library.all_reduce : library.reduce_scatter)(
        in, out, count, sum->type, sum->op, comm, stream);
  });
  if (reduces(operation) && sum->divides && out != nullptr)
    stream_.gpu().convert(arguments.reduction, {out, Form::result}, {out, Form::partial},
                          call.count, {});
  return true;
}

// A reduction takes the algorithm that host buffers would, and so has their bits. NCCL finds the
// way for any other block by itself.
void NcclRoute::queue_plan(const CollectiveArguments& arguments, Workspace& workspace) {
  const Tuning& tuning = communicator_.channel().executor().tuning();
  Call call = arguments.call;
  if (!reduces(call.operation)) {
    call.hierarchy = nullptr;
    call.shared_memory = true;
  }
  call.on_device = true;
  call.all_on_device = needs_vote(call, tuning);
  Operands operands{{arguments.in.data, arguments.out.data}, &arguments.reduction};
  bool more = true;
  for (size_t pass = 0; more; ++pass) {
    more = build_plan(call, tuning, pass, plan_);
    operands.buffers.back() = workspace.memory.on_device(stream_.gpu(), plan_.scratch_bytes());
    for (std::span<const Step> rest = plan_.steps(); !rest.empty();) {
      const auto steps =
          static_cast<size_t>(std::ranges::find(rest, Verb::end_round, &Step::verb) - rest.begin());
      queue_round(rest.first(steps), operands);
      rest = rest.subspan(steps + 1);
    }
  }
}

void NcclRoute::queue_round(std::span<const Step> round, const Operands& operands) {
  queue_group([&](auto transfer) {
    for (const Step& step : round) {
      if (!is_transfer(step.verb)) continue;
      const Slice message = step.message();
      transfer(is_send(step.verb), operands.at(message), plan_.bytes(message.form, step.count),
               step.peer);
    }
  });
  Gpu& gpu = stream_.gpu();
  for (const bool of_messages : {false, true}) {
    for (const Step& step : round) {
      if (step.count == 0 ||
          (of_messages ? step.verb != Verb::receive_reduce : is_transfer(step.verb)))
        continue;
      const size_t bytes = plan_.bytes(step.target.form, step.count);
      if (step.verb == Verb::copy) {
        gpu.copy_within(operands.at(step.target), operands.at(step.source), bytes);
      } else {
        operands.compute_on(gpu, step, bytes, {});
      }
    }
  }
}

template <typename Visit>
void NcclRoute::queue_group(Visit visit) {
  size_t total = 0;
  visit([&](bool, void*, size_t bytes, int) { total += bytes; });
  if (total == 0) return;
  void* const stream = stream_.flushed();
  nccl_->call([&](const nccl::Library& library, nccl::Comm comm) {
    Result first = library.group_start();
    visit([&](bool sends, void* data, size_t bytes, int peer) {
      if (bytes == 0 || first != Result::success) return;
      first = sends ? library.send(data, bytes, Type::uint8, peer, comm, stream)
                    : library.receive(data, bytes, Type::uint8, peer, comm, stream);
    });
    const Result last = library.group_end();
    return first != Result::success ? first : last;
  });
}

void NcclRoute::serve(StreamCall& call, Workspace& workspace) {
  if (!call.collective) {
    compare_messages(call);
  } else if (nccl_) {
    communicator_.run_without_request(Collective([&] {
      CollectiveArguments arguments = *call.collective;
      arguments.in = arguments.out = {};
      arguments.call.on_device = false;
      arguments.only_compares = true;
      return arguments;
    }));
  }
  workspace.words().note_checked(call.number);
}

// Labels travel in NCCL's order, so each receive learns which message NCCL gives it.
void NcclRoute::compare_messages(const StreamCall& call) {
  labels_.clear();
  label_messages_.clear();
  for (const ferry_p2p& message : call.messages)
    labels_.push_back({message.count, message.tag, message.dtype});
  for (Label* label = labels_.data(); const ferry_p2p& message : call.messages) {
    label_messages_.push_back(
        {message.kind, label++, sizeof(Label), FERRY_BYTE, message.peer, 0, nullptr, nullptr, {}});
  }
  communicator_.exchange_on_host(label_messages_);
  for (const Label* label = labels_.data(); const ferry_p2p& message : call.messages) {
    const auto [count, tag, dtype] = *label++;
    const bool types_agree =
        dtype == message.dtype || dtype == FERRY_BYTE || message.dtype == FERRY_BYTE;
    if (tag != message.tag || !types_agree ||
        count * element_bytes(dtype) != message.count * element_bytes(message.dtype)) {
      refuse_unequal_message(communicator_, message, tag, count, dtype);
    }
  }
}

}  // namespace ferry
