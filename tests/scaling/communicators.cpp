// Many live communicators. MPI has no column here, since MPICH allows only about 2,000.
#include <ferry/alloc.h>

#include <deque>

#include "libraries.hpp"

namespace scaling {
namespace {

using Communicators = std::deque<FerryComm>;

// One receive on each communicator, from when this is made until `finish`.
class PendingReceives {
 public:
  explicit PendingReceives(const Communicators& all)
      : all_(all), values_(all.size(), -1), requests_(all.size()) {
    for (size_t i = 0; i < all.size(); ++i) all[i].receive(&values_[i], 1, peer, 0, &requests_[i]);
  }

  void finish() {
    const auto value_of = [](size_t i, int sender) { return 2 * static_cast<int64_t>(i) + sender; };
    for (size_t i = all_.size(); i-- > 0;) {
      const int64_t value = value_of(i, rank);
      all_[i].send(&value, 1, 0);
    }
    FerryComm::wait_all(requests_);
    for (size_t i = 0; i < all_.size(); ++i) {
      require(values_[i] == value_of(i, peer), "a communicator brought a wrong value");
    }
  }

 private:
  const Communicators& all_;
  std::vector<int64_t> values_;
  std::vector<ferry_request> requests_;
};

double time_making(size_t count) {
  Communicators all;
  const double seconds = seconds_of([&] { all.resize(count); });
  PendingReceives(all).finish();
  return seconds;
}

double time_destroying(size_t count) {
  Communicators all(count);
  PendingReceives(all).finish();
  return seconds_of([&] { all.clear(); });
}

double time_a_message_on_each(size_t count) {
  const Communicators all(count);
  return seconds_of([&] { PendingReceives(all).finish(); });
}

double time_a_barrier_on_each(size_t count) {
  const Communicators all(count);
  return seconds_of([&] {
    for (const FerryComm& comm : all) comm.barrier();
  });
}

double time_beside_unused(size_t count) {
  const Communicators all(count);
  return time_round_trips(all.back());
}

double time_beside_receives(size_t count) {
  const FerryComm busy;
  const Communicators all(count);
  PendingReceives receives(all);
  const double seconds = time_round_trips(busy);
  receives.finish();
  return seconds;
}

// ferry_free checks that no call uses the buffer.
double time_frees_beside_receives(size_t count) {
  const Communicators all(count);
  PendingReceives receives(all);
  const double seconds = seconds_of([] {
    for (int turn = 0; turn < 200; ++turn) {
      void* buffer = nullptr;
      must(ferry_alloc(1, &buffer));
      must(ferry_free(buffer));
    }
  });
  receives.finish();
  return seconds;
}

}  // namespace

void add_communicator_cases(Cases& cases) {
  cases.push_back({"comms/make", 500, time_making});
  cases.push_back({"comms/destroy", 500, time_destroying});
  cases.push_back({"comms/message-on-each", 500, time_a_message_on_each});
  cases.push_back({"comms/barrier-on-each", 500, time_a_barrier_on_each});
  cases.push_back({"idle/comms", 500, time_beside_unused});
  cases.push_back({"idle/comms/receives", 500, time_beside_receives});
  cases.push_back({"idle/comms/free", 500, time_frees_beside_receives});
}

}  // namespace scaling
