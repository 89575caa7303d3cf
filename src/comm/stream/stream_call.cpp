#include "comm/stream/stream_call.hpp"

namespace ferry {
namespace {

void add(std::vector<Region>& regions, std::byte* data, size_t bytes) {
  if (bytes == 0) return;
  if (regions.empty() || std::to_address(regions.back().end()) != data)
    return regions.push_back({data, bytes});
  regions.back() = {regions.back().data(), regions.back().size() + bytes};
}

void add(std::vector<Region>& regions, std::byte* data, const Call& call,
         std::span<const Block> blocks, bool has_all_blocks) {
  if (data == nullptr) return;
  const size_t width = element_bytes(call.dtype);
  for (const Block& block : blocks) add(regions, data + block.offset * width, block.count * width);
  if (blocks.empty())
    add(regions, data, call.count * width * static_cast<size_t>(has_all_blocks ? call.size : 1));
}

}  // namespace

void StreamCall::clear() {
  collective.reset();
  messages.clear();
  inputs.clear();
  outputs.clear();
  has_pinned_buffers = false;
}

void StreamCall::copy_from(const StreamCall& draft) {
  collective = draft.collective;
  in_blocks = draft.in_blocks;
  out_blocks = draft.out_blocks;
  inputs = draft.inputs;
  outputs = draft.outputs;
  messages.clear();
  if (!collective) return;
  collective->call.in_blocks = in_blocks;
  collective->call.out_blocks = out_blocks;
}

void StreamCall::check_buffer(const char* name, const Location& location, int device) {
  has_pinned_buffers |= location.pinned;
  if (!location.streams_reach_it()) {
    fail(FERRY_ERR_INVALID, name, " is in pageable host memory, but a stream communicator takes ",
         "only device and pinned memory");
  }
  if (location.on_device() && location.device != device) {
    fail(FERRY_ERR_INVALID, name, " is on GPU ", location.device,
         ", but the communicator's stream is on GPU ", device);
  }
}

void StreamCall::describe(const CollectiveArguments& arguments, int device) {
  using enum Operation;
  const Call& call = arguments.call;
  const Operation operation = call.operation;
  const bool broadcasts = operation == broadcast;
  if (!broadcasts || call.rank == call.root) {
    add(inputs, arguments.in.data, call, call.in_blocks,
        operation == scatter || operation == all_to_all || operation == reduce_scatter);
  }
  if (!broadcasts || call.rank != call.root) {
    add(outputs, arguments.out.data, call, call.out_blocks,
        operation == gather || operation == all_to_all || operation == all_gather);
  }
  if (!inputs.empty()) check_buffer(broadcasts ? "buffer" : "in", arguments.in.location, device);
  if (!outputs.empty()) check_buffer(broadcasts ? "buffer" : "out", arguments.out.location, device);

  in_blocks.assign(call.in_blocks.begin(), call.in_blocks.end());
  out_blocks.assign(call.out_blocks.begin(), call.out_blocks.end());
  collective = arguments;
}

void StreamCall::add_message(const ferry_p2p& message) {
  messages.push_back(message);
  add(message.kind == FERRY_SEND ? inputs : outputs, static_cast<std::byte*>(message.buffer),
      message.count * element_bytes(message.dtype));
}

size_t total_bytes(std::span<const Region> regions) {
  size_t bytes = 0;
  for (const Region& region : regions) bytes += region.size();
  return bytes;
}

}  // namespace ferry
