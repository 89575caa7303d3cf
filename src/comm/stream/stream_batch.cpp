#include "comm/stream/stream_batch.hpp"

namespace ferry {
namespace {

void refuse_what_the_host_would_have_to_see(const ferry_p2p& operation) {
  const char* const what = operation.peer == FERRY_ANY_SOURCE ? "peer is FERRY_ANY_SOURCE"
                           : operation.tag == FERRY_ANY_TAG   ? "tag is FERRY_ANY_TAG"
                           : operation.got != nullptr         ? "got is not NULL"
                                                              : nullptr;
  if (what == nullptr) return;
  fail(FERRY_ERR_INVALID, what, ", but a receive on a stream communicator is queued before its ",
       "message is known: name its peer, its tag and its exact count");
}

}  // namespace

void StreamBatch::clear() {
  entries_.clear();
  own_.clear();
  own_outputs_.clear();
  packing_.clear();
  unpacking_.clear();
}

void StreamBatch::describe(std::span<const ferry_p2p> operations,
                           std::span<const View* const> views, int rank, int device,
                           StreamCall& call) {
  rank_ = rank;
  for (size_t i = 0; i < operations.size(); ++i) {
    const ferry_p2p& operation = operations[i];
    try {
      refuse_what_the_host_would_have_to_see(operation);
      if (operation.peer == FERRY_NO_PEER) continue;
      if (operation.count > 0) call.check_buffer("buffer", locate(operation.buffer), device);
    } catch (const Error& error) {
      fail(error.status(), operations.size() > 1 ? join("ops[", i, "].") : "", error.what());
    }
    Entry& entry = entries_.emplace_back(Entry{operation, i, {}});
    entry.message.layout = nullptr;
    if (!views.empty() && views[i] != nullptr) entry.view = *views[i];
  }
  pair_own_messages();
}

void StreamBatch::pair_own_messages() {
  for (Entry& entry : entries_) {
    if (entry.message.peer == rank_) own_.push_back(&entry);
  }
  std::ranges::sort(own_, {}, [](const Entry* entry) {
    return std::tuple(!entry->sends(), entry->message.tag, entry->index);
  });
  const size_t pairs = own_.size() / 2;
  const auto meet = [](const Entry* send, const Entry* receive) {
    return send->sends() && !receive->sends() && send->message.tag == receive->message.tag &&
           send->bytes() == receive->bytes();
  };
  const auto receives = own_.begin() + static_cast<ptrdiff_t>(pairs);
  if (!std::equal(own_.begin(), receives, receives, own_.end(), meet)) {
    fail(FERRY_ERR_INVALID, "on a stream communicator, a send to this rank itself needs a receive ",
         "of the same tag and size in the same batch");
  }
}

void StreamBatch::begin(BorrowedStream& stream, Workspace& workspace, StreamCall& call) {
  const auto room_for = [](const Entry& entry) {
    return entry.view ? round_up(entry.bytes(), 16) : 0;
  };
  size_t bytes = 0;
  for (const Entry& entry : entries_) bytes += room_for(entry);
  Gpu& gpu = stream.gpu();
  std::byte* packed = workspace.memory.on_device(gpu, bytes);
  for (Entry& entry : entries_) {
    if (room_for(entry) > 0) {
      (entry.sends() ? packing_ : unpacking_)
          .push_back({&*entry.view, entry.data(), packed, entry.bytes()});
      entry.message.buffer = std::exchange(packed, packed + room_for(entry));
    }
    if (entry.message.peer != rank_) call.add_message(entry.message);
  }
  gpu.run_pack_jobs(packing_, Direction::pack);
  for (size_t i = 0, pairs = own_.size() / 2; i < pairs; ++i) {
    const Entry& receive = *own_[pairs + i];
    gpu.copy_within(receive.data(), own_[i]->data(), receive.bytes());
    own_outputs_.push_back({receive.data(), receive.bytes()});
  }
}

void StreamBatch::end(BorrowedStream& stream, Workspace& workspace) {
  if (!own_outputs_.empty()) stream.guard(workspace.words(), own_outputs_, unpacking_.empty());
  if (unpacking_.empty()) return;
  stream.gpu().run_pack_jobs(unpacking_, Direction::unpack);
  stream.guard(workspace.words(), {}, true);
}

}  // namespace ferry
