// The reading side of a pipe: keeps requests ahead of the application, and waits within deadlines.
#pragma once

#include <memory>
#include <span>

#include "training/pipes/delivery.hpp"
#include "training/pipes/protocol.hpp"
#include "training/pipes/queue.hpp"

namespace ferry::pipes {

struct Options {
  Duration timeout{};
  size_t prefetch = 0;
  bool cuda_allowed = true;
};

using Room = std::span<std::byte>;

class Client {
 public:
  // Waits until the server has its copy of the source.
  Client(std::unique_ptr<ClientEnd> end, const Options& options);

  void set_timeout(Duration timeout) { timeout_ = timeout; }
  void set_stream(void* stream) { delivery_.stream = stream; }

  void next(Room room, ferry_item& item);
  void get(uint64_t key, Room room, ferry_item& item);
  uint64_t length();
  void prefetch(std::span<const uint64_t> keys);
  void reset();
  bool wait_for(Duration limit);
  // Afterwards only the destructor may be called.
  void close();

 private:
  void open();
  void expect_map(bool wanted) const;

  std::optional<Reply> await(uint32_t slot, Duration limit);
  Reply await_in_time(const Request& request, const Deadline& wait);
  [[noreturn]] void time_out(Verb verb, const Deadline& wait);

  bool find_free_slot(Verb verb, const Deadline& wait);
  Request ask(Verb verb, uint64_t key);
  bool ask_ahead(size_t depth, const Deadline& wait);
  void top_up();
  void ask_aside(Verb verb, uint64_t key, const Deadline& wait);
  Response conclude_aside(const Deadline& wait);
  void abandon_aside();
  void abandon_ahead(size_t count);

  void read_in_turn(Room room, ferry_item& item, const Deadline& wait);
  Reply deliver(const Request& request, Room room, ferry_item& item, const Deadline& wait);

  std::unique_ptr<ClientEnd> end_;
  Duration timeout_;
  const size_t depth_;
  Delivery delivery_;
  SourceKind kind_ = SourceKind::iterator;
  bool stalled_ = false;  // a deadline has passed since the last response

  // Every slot but the last, which is kept for the close, is in one of these four.
  std::vector<uint32_t> free_;
  Queue<Request> ahead_;          // reads, in the order that the application will want them
  std::optional<Request> aside_;  // any other request; kept so that a call can be repeated
  Queue<Request> abandoned_;      // free again once they have had their responses
  const uint32_t closing_slot_;

  Queue<uint64_t> named_keys_;  // not yet asked for
};

}  // namespace ferry::pipes
