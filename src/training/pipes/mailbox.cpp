#include "training/pipes/mailbox.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <tuple>

#include "base/limits.hpp"
#include "base/types.hpp"

namespace ferry::pipes {
namespace {

void* checked_mapping(void* address) {
  if (address == MAP_FAILED) fail_with_errno("map a pipe's memory");
  return address;
}

}  // namespace

// Wakes one waiter, in this process or another.
class alignas(64) Bell {
 public:
  void ring() {
    ++rings_;
    if (asleep_) syscall(SYS_futex, &rings_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
  }

  template <typename Ready>
  bool await(Ready ready, Duration limit) {
    constexpr Duration spin_time = 10us;
    if (ready()) return true;
    for (const Instant start = Clock::now();;) {
      const uint32_t heard = rings_;
      if (ready()) return true;
      const Duration waited = Clock::now() - start;
      if (waited >= limit) return false;
      if (waited < spin_time) {
        relax();
      } else {
        sleep(heard, limit - waited);
      }
    }
  }

 private:
  void sleep(uint32_t heard, Duration limit) {
    const timespec length{limit / 1s, limit % 1s / 1ns};
    asleep_ = true;
    syscall(SYS_futex, &rings_, FUTEX_WAIT, heard, &length, nullptr, 0);
    asleep_ = false;
  }

  std::atomic<uint32_t> rings_ = 0;
  std::atomic<bool> asleep_ = false;
};

struct alignas(64) Slot {
  std::atomic<bool> answered = false;
  Response response;
  uint64_t offset = 0;  // of its stretch of the payload file
  uint64_t room = 0;
};

struct Mailbox::Shared {
  Bell client_bell;
  Bell server_bell;
  std::atomic<uint64_t> posted = 0;
  std::array<Request, most_slots> requests;  // a ring
  std::array<Slot, most_slots> slots;
  ferry_status last_status = FERRY_OK;
  std::array<char, 512> last_text{};
};

Mailbox::Window::~Window() {
  if (data_ != nullptr) munmap(data_, size_);
}

std::byte* Mailbox::Window::at(const Descriptor& file, uint64_t offset, size_t length) {
  if (length == 0) return nullptr;
  if (offset + length > size_) {
    const size_t size = room_for(offset + length);
    data_ = static_cast<std::byte*>(checked_mapping(
        data_ == nullptr ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
                         : mremap(data_, size_, size, MREMAP_MAYMOVE)));
    size_ = size;
  }
  return data_ + offset;
}

Mailbox::Mailbox() : payloads_(memfd_create("ferry-pipe", MFD_CLOEXEC)) {
  if (!payloads_.valid()) fail_with_errno("create a pipe's memory");
  shared_ = new (checked_mapping(mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_ANONYMOUS, -1, 0))) Shared;
}

Mailbox::~Mailbox() {
  munmap(shared_, sizeof(Shared));
  // Children that were forked meanwhile hold the file too, and would keep its pages.
  std::ignore = ftruncate(payloads_.get(), 0);
}

void Mailbox::post(const Request& request) {
  shared_->slots[request.slot].answered = false;
  shared_->requests[shared_->posted % most_slots] = request;
  ++shared_->posted;
  shared_->server_bell.ring();
}

std::optional<Reply> Mailbox::await(uint32_t slot, Duration limit) {
  const Slot& awaited = shared_->slots[slot];
  if (!shared_->client_bell.await([&] { return awaited.answered || server_ended_; }, limit)) {
    return std::nullopt;
  }
  if (!awaited.answered) throw Error(why_ended_.status, why_ended_.text);
  const Response response = awaited.response;
  return Reply{response, client_window_.at(payloads_, awaited.offset, response.length)};
}

bool Mailbox::await_server_end(Duration limit) {
  return shared_->client_bell.await([&] { return server_ended_.load(); }, limit);
}

std::optional<ServerEnd::Arrival> Mailbox::receive(Duration limit) {
  if (!shared_->server_bell.await([&] { return shared_->posted != received_; }, limit)) {
    return std::nullopt;
  }
  return Arrival{0, shared_->requests[received_++ % most_slots]};
}

void Mailbox::send(int, uint32_t slot, const Reply& reply) {
  Slot& target = shared_->slots[slot];
  const size_t length = reply.response.length;
  if (length > target.room) enlarge(slot, length);
  copy_bytes(server_window_.at(payloads_, target.offset, length), reply.data, length);
  target.response = reply.response;
  target.answered = true;
  shared_->client_bell.ring();
}

// Moves the slot to the file's end, and gives its old pages back.
void Mailbox::enlarge(uint32_t slot, size_t length) {
  const auto allocate = [&](int mode, uint64_t offset, uint64_t bytes) {
    while (fallocate(payloads_.get(), mode, off_t(offset), off_t(bytes)) != 0) {
      if (errno != EINTR) fail_with_errno("make room for an item in a pipe");
    }
  };
  Slot& moving = shared_->slots[slot];
  const size_t room = (room_for(length) / (4 * KiB) + 1) * (4 * KiB);
  server_window_.at(payloads_, file_size_, room);  // first, since this refuses an absurd length
  require_file_size(file_size_ + room, "an item in a pipe");
  allocate(0, file_size_, room);  // or a lack of memory would be a SIGBUS
  const uint64_t old_offset = std::exchange(moving.offset, file_size_);
  const uint64_t old_room = std::exchange(moving.room, room);
  file_size_ += room;
  if (old_room > 0) allocate(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, old_offset, old_room);
}

void Mailbox::note_last_failure(const Failure& failure) {
  failure.text.copy(shared_->last_text.data(), shared_->last_text.size() - 1);
  shared_->last_status = failure.status;
}

Failure Mailbox::last_failure() const { return {shared_->last_status, shared_->last_text.data()}; }

void Mailbox::end_server(Failure why) {
  why_ended_ = std::move(why);
  server_ended_ = true;
  shared_->client_bell.ring();
}

}  // namespace ferry::pipes
