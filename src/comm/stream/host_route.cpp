#include "comm/stream/host_route.hpp"

#include "comm/requests.hpp"

namespace ferry {
namespace {

constexpr size_t staging_bytes = 8 * MiB;
constexpr size_t turn_bytes = staging_bytes / 2;

// On the host, a call's inputs lie side by side, and its outputs follow.
struct HostCopy {
  explicit HostCopy(const StreamCall& call)
      : in_bytes(total_bytes(call.inputs)), out_bytes(total_bytes(call.outputs)) {}

  size_t out_offset() const { return round_up(in_bytes, 64); }
  size_t bytes() const { return out_offset() + out_bytes; }
  bool is_long() const { return bytes() > staging_bytes; }
  // Of the two pinned buffers, which take turns.
  static size_t turns_for(size_t bytes) {
    return std::max<size_t>(1, (bytes + turn_bytes - 1) / turn_bytes);
  }
  static size_t length_of(size_t turn, size_t bytes) {
    return std::min(turn_bytes, bytes - turn * turn_bytes);
  }

  size_t in_bytes;
  size_t out_bytes;
};

// Hands out the bytes of some regions in order.
class RegionWalk {
 public:
  explicit RegionWalk(std::span<const Region> regions) : regions_(regions) {}

  // Calls copy(a part of a region, where that is in `staging`) for the next `bytes`.
  template <typename Copy>
  void advance(std::byte* staging, size_t bytes, Copy copy) {
    for (const std::byte* const end = staging + bytes; staging < end;) {
      const Region rest = regions_.front().subspan(done_);
      const Region part = rest.first(std::min(rest.size(), static_cast<size_t>(end - staging)));
      copy(part, staging);
      staging += part.size();
      done_ = part.size() < rest.size() ? done_ + part.size() : 0;
      if (done_ == 0) regions_ = regions_.subspan(1);
    }
  }

 private:
  std::span<const Region> regions_;
  size_t done_ = 0;
};

void close_gaps(std::span<Block> blocks) {
  size_t offset = 0;
  for (Block& block : blocks) block.offset = std::exchange(offset, offset + block.count);
}

}  // namespace

void HostRoute::prepare(StreamCall& call, Workspace& workspace) {
  close_gaps(call.in_blocks);
  close_gaps(call.out_blocks);
  call.staging =
      workspace.memory.pinned(stream_.gpu(), std::min(HostCopy(call).bytes(), staging_bytes));
}

void HostRoute::queue(StreamCall& call, Workspace& workspace) {
  Gpu& gpu = stream_.gpu();
  const HostCopy copy(call);
  const auto download = [&](Region part, std::byte* to) {
    gpu.copy_within(to, part.data(), part.size());
  };
  const auto upload = [&](Region part, std::byte* from) {
    gpu.copy_within(part.data(), from, part.size());
  };
  const auto call_host = [&] { stream_.call_host(workspace.words(), call.request); };
  RegionWalk inputs(call.inputs);
  RegionWalk outputs(call.outputs);
  if (!copy.is_long()) {
    inputs.advance(call.staging, copy.in_bytes, download);
    call_host();
    return outputs.advance(call.staging + copy.out_offset(), copy.out_bytes, upload);
  }
  for (size_t turn = 0; turn < HostCopy::turns_for(copy.in_bytes); ++turn) {
    inputs.advance(call.staging + turn % 2 * turn_bytes, HostCopy::length_of(turn, copy.in_bytes),
                   download);
    call_host();
  }
  for (size_t turn = 0; turn < HostCopy::turns_for(copy.out_bytes); ++turn) {
    if (turn > 0) call_host();
    outputs.advance(call.staging + turn % 2 * turn_bytes, HostCopy::length_of(turn, copy.out_bytes),
                    upload);
  }
}

void HostRoute::serve(StreamCall& call, Workspace& workspace) {
  const HostCopy copy(call);
  ScratchPool::Allocation* const scratch =
      copy.is_long() ? &communicator_.scratch().take(Location::host, copy.bytes()) : nullptr;
  try {
    if (scratch != nullptr) {
      serve_long(call, workspace, scratch->data, scratch->data + copy.out_offset());
      return ScratchPool::give_back(*scratch);
    }
    run(call, call.staging, call.staging + copy.out_offset());
    workspace.words().released = 1;
  } catch (...) {
    const bool settled = communicator_.context().settled();
    if (!settled) workspace.memory.abandon();
    if (scratch != nullptr)
      settled ? ScratchPool::give_back(*scratch) : ScratchPool::abandon(*scratch);
    throw;
  }
}

// The host copies one pinned buffer while the stream copies the other.
void HostRoute::serve_long(StreamCall& call, Workspace& workspace, std::byte* in, std::byte* out) {
  const HostCopy copy(call);
  std::atomic<uint32_t>& released = workspace.words().released;
  const auto buffer = [&](size_t turn) { return call.staging + turn % 2 * turn_bytes; };
  {
    const Unlocked unlocked(lock_);
    for (size_t turn = 0, turns = HostCopy::turns_for(copy.in_bytes); turn < turns; ++turn) {
      if (turn > 0) await_request_(workspace);
      if (turn + 1 < turns) released = 1;
      std::memcpy(in + turn * turn_bytes, buffer(turn), HostCopy::length_of(turn, copy.in_bytes));
    }
  }
  run(call, in, out);
  const Unlocked unlocked(lock_);
  for (size_t turn = 0; turn < HostCopy::turns_for(copy.out_bytes); ++turn) {
    std::memcpy(buffer(turn), out + turn * turn_bytes, HostCopy::length_of(turn, copy.out_bytes));
    if (turn > 0) await_request_(workspace);
    released = 1;
  }
}

void HostRoute::run(const StreamCall& call, std::byte* in, std::byte* out) {
  if (!call.collective) return exchange_messages(call, in, out);
  communicator_.run_without_request(Collective([&] {
    CollectiveArguments arguments = *call.collective;
    const bool broadcasts = arguments.call.operation == Operation::broadcast;
    if (broadcasts) in = out = call.inputs.empty() ? out : in;
    arguments.in = {in, {}};
    arguments.out = {out, {}};
    arguments.call.in_place = broadcasts && arguments.call.in_place;
    arguments.call.on_device = false;
    return arguments;
  }));
}

// The copy back to the device was queued for the whole of each receive, so it must be filled.
void HostRoute::exchange_messages(const StreamCall& call, std::byte* in, std::byte* out) {
  messages_.assign(call.messages.begin(), call.messages.end());
  reports_.assign(messages_.size(), {});
  for (size_t i = 0; i < messages_.size(); ++i) {
    ferry_p2p& message = messages_[i];
    std::byte*& next = message.kind == FERRY_SEND ? in : out;
    message.buffer = std::exchange(next, next + message.count * element_bytes(message.dtype));
    if (message.kind == FERRY_RECV) message.got = &reports_[i];
  }
  try {
    communicator_.exchange_on_host(messages_);
  } catch (const Error& error) {
    if (error.status() != FERRY_ERR_TRUNCATED) throw;
  }
  for (size_t i = 0; i < messages_.size(); ++i) {
    const ferry_p2p& receive = messages_[i];
    if (receive.kind == FERRY_SEND || reports_[i].count == receive.count) continue;
    refuse_unequal_message(communicator_, receive, receive.tag, reports_[i].count, receive.dtype);
  }
}

}  // namespace ferry
