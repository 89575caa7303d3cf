// Many messages from rank 0 to rank 1: matching them, leaving them idle, and waiting for them.
#include <numeric>

#include "libraries.hpp"

namespace scaling {
namespace {

struct Traffic {
  bool unexpected = false;  // the messages are sent before their receives are posted
  bool reversed = false;    // receives are posted in the opposite order to the sends
  bool one_tag = false;
  bool any_source = false;
  bool any_tag = false;
  size_t words = 1;
};

constexpr size_t long_words = 4 * eager_limit / sizeof(int64_t);

// Message i holds i, i + 1 and so on. None has tag 0.
template <typename Comm>
class Messages {
 public:
  Messages(const Comm& comm, const Traffic& traffic, size_t count)
      : comm_(comm),
        traffic_(traffic),
        data_(rank == 0 ? count + traffic.words : count * traffic.words, -1),
        requests_(count) {
    if (rank == 0) std::iota(data_.begin(), data_.end(), 0);
  }

  // One rank posts before a barrier, and the other after it.
  void post_first_side() {
    if (posts_first()) post();
    comm_.barrier();
  }
  void post_second_side() {
    if (!posts_first()) post();
  }

  void wait_all() { Comm::wait_all(requests_); }
  void wait_one_at_a_time() {
    for (size_t left = requests_.size(); left > 0; --left) {
      const size_t index = Comm::wait_any(requests_);
      require(index < requests_.size(), "wait_any found no request");
      check(message_of(index));
    }
  }

  void check_all() const {
    for (size_t message = 0; message < requests_.size(); ++message) check(message);
  }

 private:
  bool posts_first() const { return rank == (traffic_.unexpected ? 0 : 1); }
  size_t message_of(size_t request) const {
    return rank == 1 && traffic_.reversed ? requests_.size() - 1 - request : request;
  }

  void post() {
    for (size_t index = 0; index < requests_.size(); ++index) {
      const size_t message = message_of(index);
      const int tag = traffic_.one_tag ? 1 : static_cast<int>(message + 1);
      if (rank == 0) {
        comm_.send(&data_[message], traffic_.words, tag, &requests_[index]);
      } else {
        comm_.receive(&data_[message * traffic_.words], traffic_.words,
                      traffic_.any_source ? Comm::any_source : peer,
                      traffic_.any_tag ? Comm::any_tag : tag, &requests_[index]);
      }
    }
  }

  void check(size_t message) const {
    for (size_t word = 0; rank == 1 && word < traffic_.words; ++word) {
      require(data_[message * traffic_.words + word] == static_cast<int64_t>(message + word),
              "a receive holds a wrong value");
    }
  }

  const Comm& comm_;
  Traffic traffic_;
  std::vector<int64_t> data_;
  std::vector<typename Comm::Request> requests_;
};

enum class Timed { matching, wait_any, round_trips_on_same_comm, round_trips_on_other_comm };

template <typename Comm>
double time_traffic(Timed timed, const Traffic& traffic, size_t count) {
  const Comm comm;
  const Comm other;
  Messages messages(comm, traffic, count);
  double seconds = 0;
  if (timed == Timed::matching || timed == Timed::wait_any) {
    seconds = seconds_of([&] {
      messages.post_first_side();
      messages.post_second_side();
      timed == Timed::wait_any&& rank == 1 ? messages.wait_one_at_a_time() : messages.wait_all();
    });
  } else {
    messages.post_first_side();
    seconds = time_round_trips(timed == Timed::round_trips_on_same_comm ? comm : other);
    messages.post_second_side();
    messages.wait_all();
  }
  messages.check_all();
  return seconds;
}

}  // namespace

void add_message_cases(Cases& cases) {
  const auto add = [&](const char* name, size_t size, Timed timed, Traffic traffic) {
    cases.push_back({name, size, std::bind_front(time_traffic<FerryComm>, timed, traffic),
                     std::bind_front(time_traffic<MpiComm>, timed, traffic),
                     traffic.words == 1 && timed != Timed::wait_any});
  };
  using enum Timed;
  add("late/one-tag", 6000, matching, {.unexpected = true, .one_tag = true});
  add("late/own-tags", 6000, matching, {.unexpected = true});
  add("late/any-source", 6000, matching, {.unexpected = true, .any_source = true});
  add("late/any-tag", 6000, matching, {.unexpected = true, .any_tag = true});
  add("late/long", 2000, matching, {.unexpected = true, .words = long_words});

  add("posted/own-tags", 6000, matching, {});
  add("posted/any-source-and-tag", 6000, matching, {.any_source = true, .any_tag = true});
  add("posted/long", 2000, matching, {.words = long_words});

  add("reversed/posted", 2000, matching, {.reversed = true});
  add("reversed/posted/any-source", 2000, matching, {.reversed = true, .any_source = true});
  add("reversed/posted/long", 2000, matching, {.reversed = true, .words = long_words});
  add("reversed/unexpected", 2000, matching, {.unexpected = true, .reversed = true});
  add("reversed/unexpected/any-source", 2000, matching,
      {.unexpected = true, .reversed = true, .any_source = true});
  add("reversed/unexpected/long", 2000, matching,
      {.unexpected = true, .reversed = true, .words = long_words});

  add("idle/receives", 1000, round_trips_on_other_comm, {});
  add("idle/receives/wildcard", 1000, round_trips_on_other_comm,
      {.any_source = true, .any_tag = true});
  add("idle/receives/same-comm", 1000, round_trips_on_same_comm, {});
  add("idle/receives/same-comm/any-source", 1000, round_trips_on_same_comm, {.any_source = true});
  add("idle/unexpected", 1000, round_trips_on_other_comm, {.unexpected = true});
  add("idle/unexpected/same-comm", 1000, round_trips_on_same_comm, {.unexpected = true});
  add("idle/unexpected/long", 1000, round_trips_on_other_comm,
      {.unexpected = true, .words = long_words});

  add("wait-any/in-order", 1000, wait_any, {});
  add("wait-any/reversed", 1000, wait_any, {.reversed = true});
}

}  // namespace scaling
