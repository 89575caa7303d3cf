// Slots in shared memory, between a client and its thread or child process. An item of any length
// is copied in once and out once, and a system call is made only to sleep or to wake a sleeper.
#pragma once

#include <atomic>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "training/pipes/protocol.hpp"

namespace ferry::pipes {

class Mailbox final : public ServerEnd {
 public:
  Mailbox();
  ~Mailbox() override;
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;

  // ---- The client's side, as in ClientEnd
  void post(const Request& request);
  std::optional<Reply> await(uint32_t slot, Duration limit);
  bool await_server_end(Duration limit);

  // ---- The server's side
  std::optional<Arrival> receive(Duration limit) override;
  void send(int client, uint32_t slot, const Reply& reply) override;
  // For a failure that no response can carry, such as a lack of room for its own text.
  void note_last_failure(const Failure& failure);
  Failure last_failure() const;
  // Once, in the client's process. Requests that are left unanswered fail with `why`.
  void end_server(Failure why);

 private:
  // A view of the payload file, which moves as the file grows. Each side has its own.
  class Window {
   public:
    Window() = default;
    ~Window();
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;

    std::byte* at(const Descriptor& file, uint64_t offset, size_t length);

   private:
    std::byte* data_ = nullptr;
    size_t size_ = 0;
  };
  struct Shared;

  void enlarge(uint32_t slot, size_t length);

  Descriptor payloads_;
  Shared* shared_;

  Window client_window_;
  std::atomic<bool> server_ended_ = false;
  Failure why_ended_;

  Window server_window_;
  uint64_t received_ = 0;
  uint64_t file_size_ = 0;
};

}  // namespace ferry::pipes
