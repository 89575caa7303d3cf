#include "message/paths/single_copy.hpp"

namespace ferry {
namespace {

// Copying in parts keeps deadlines and other transfers alive during a huge copy.
constexpr size_t kernel_part = 8 * MiB;
constexpr size_t mapped_part = 256 * KiB;

}  // namespace

void SingleCopyPath::start(Receive& receive, const Announcement& sender, size_t read_bytes) {
  const size_t bytes = receive.envelope.size;
  receive.remote = sender.buffer;
  receive.read_bytes = read_bytes;
  receive.state = read_bytes < bytes ? State::reading_while_written : State::reading;
  if (receive.awaits_writer()) {
    control_.send(*receive.peer, WriteRequest{receive.id, read_bytes},
                  bytes_of(remote_buffer_of(receive, bytes)));
  }
  receive.peer->reads.push_back(receive);
}

void SingleCopyPath::read_some(Receive& receive) {
  Process& process = *receive.peer->process;
  const size_t left = receive.read_bytes - receive.moved;
  size_t bytes = std::min(left, kernel_part);
  ferry_path path = FERRY_PATH_MAPPED;
  bool refused = false;
  if (const std::byte* source = process.heap.reach(receive.remote.in_heap, receive.envelope.size)) {
    bytes = std::min(left, mapped_part);
    receive.store_on_host({source + receive.moved, bytes});
  } else if (left > 0 || !Heap::of_this_process().find(receive.data, receive.envelope.size)) {
    // With no share to read, the receiver's own buffer shows how the sender will write.
    path = FERRY_PATH_CMA;
    refused =
        !process.read(receive.data + receive.moved, receive.remote.address + receive.moved, bytes);
  }
  receive.moved += bytes;
  if (!refused && bytes < left) return;
  receive.dequeue();
  if (!refused) release_sender(receive, path);
  if (receive.state == State::reading)
    return refused ? stream_.request(receive) : finish_copy(receive);
  receive.state = refused ? State::read_refused : State::awaiting_write;
}

void SingleCopyPath::on_write_result(Receive& receive, const WriteResult& result) {
  if (result.refused) {
    receive.peer->refuses_to_write = true;
    receive.peer->process->stop_copies();
    if (receive.is_queued()) receive.dequeue();
  }
  if (result.refused || receive.state == State::read_refused) return stream_.request(receive);
  if (receive.state == State::awaiting_write) return finish_copy(receive);
  receive.state = State::reading;
}

void SingleCopyPath::on_write_request(Send& send, const WriteRequest& request, Bytes buffer) {
  send.state = State::writing;
  send.moved = request.offset;
  send.remote = read_as<RemoteBuffer>(buffer);
  send.peer->writes.push_back(send);
}

void SingleCopyPath::write_some(Send& send) {
  Process& process = *send.peer->process;
  const std::byte* source = send.data + send.moved;
  size_t bytes = std::min(send.bytes - send.moved, kernel_part);
  bool refused = false;
  if (std::byte* target = process.heap.reach(send.remote.in_heap, send.bytes)) {
    bytes = std::min(bytes, mapped_part);
    copy_with(send.announcement.stamp.way.senders_stores(), target + send.moved, source, bytes);
  } else {
    refused =
        !process.allows_copies() || !process.write(source, send.remote.address + send.moved, bytes);
  }
  send.moved += bytes;
  if (!refused && send.moved < send.bytes) return;
  send.dequeue();
  control_.send(*send.peer, WriteResult{send.id, refused});
  if (!refused && send.state == State::writing_last) return transfers_.finish(send);
  send.state = refused ? State::write_refused : State::announced;
}

void SingleCopyPath::on_release(Send& send, const Release& release) {
  // The receiver has yet to hear of the refusal, and will then ask for a stream.
  if (send.state == State::write_refused) return;
  if (release.bytes_taken > 0) links_.count(release.path, release.bytes_taken);
  if (send.state == State::announced) return transfers_.finish(send);
  send.state = State::writing_last;
}

}  // namespace ferry
