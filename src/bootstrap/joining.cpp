// How a rank other than 0 joins a round: it queues until rank 0 answers.
#include "bootstrap/arrivals.hpp"
#include "bootstrap/packing.hpp"
#include "bootstrap/rendezvous.hpp"

namespace ferry {
namespace {

constexpr Duration joining_warning_time = 60s;
// After its own deadline, a rank waits this long for rank 0 to say who is missing.
constexpr Duration verdict_allowance = 2s;
// How long to wait for a job that is running at the endpoint to announce that it is ending.
constexpr Duration vacating_allowance = 1s;

class Joining {
 public:
  Joining(const StoreEndpoint& endpoint, const Deadline& deadline, bool returning)
      : endpoint_(endpoint), deadline_(deadline), returning_(returning) {}

  Admission run() {
    Backoff backoff(1ms, 100ms);
    do {
      if (std::optional<Admission> admission = attempt()) return *admission;
      warn_if_due();
    } while (backoff.pause(deadline_));
    fail(FERRY_ERR_TIMEOUT, "the start timed out after ", to_seconds(deadline_.length()),
         " s: rank 0 has not arrived at ", endpoint_.name, obstacle_);
  }

 private:
  int rank() const { return endpoint_.identity.rank; }

  std::optional<Admission> attempt() {
    std::shared_ptr<Store> store = enter();
    if (!store) return std::nullopt;
    std::optional<std::string> answer;
    try {
      do {
        answer = queue_up(*store);
      } while (answer == pack_outcome({}, queue::come_again));
    } catch (const ShutOut&) {
      return std::nullopt;
    } catch (const Error& error) {
      if (error.status() != FERRY_ERR_PEER_LOST || !endpoint_.serve) throw;
      if (is_shut_out()) return std::nullopt;
      fail(FERRY_ERR_PEER_LOST, "rank 0 has ended before all ranks had arrived: ", error.what());
    }
    if (!answer) return std::nullopt;
    return Admission{std::move(store), unpack_outcome(*answer)};
  }

  // Returns null unless the store is reachable and accepts arrivals.
  std::shared_ptr<Store> enter() {
    bool running = false;
    try {
      const Deadline slice(next_pause(forever));
      std::shared_ptr<Store> store = endpoint_.connect(slice);
      const bool over = endpoint_.serve && store->find(queue::over_key, queue::promptly());
      obstacle_.clear();
      if (!over) return store;
    } catch (const ShutOut& refusal) {
      running = !refusal.ends_soon;
    } catch (const Error& error) {
      if (error.status() != FERRY_ERR_TIMEOUT && error.status() != FERRY_ERR_PEER_LOST) throw;
      obstacle_ = join(" (", error.what(), ")");
      return nullptr;
    }
    obstacle_ = ", where an earlier job is still running";
    if (running && !returning_) refuse_if_it_stays();
    return nullptr;
  }

  // The server disconnects this rank if a round becomes complete without it.
  bool is_shut_out() const {
    try {
      endpoint_.connect(Deadline(0s));
    } catch (const ShutOut&) {
      return true;
    } catch (const Error&) {
      return false;
    }
    return false;
  }

  void refuse_if_it_stays() {
    if (!occupied_since_) occupied_since_ = AwakeClock::now();
    if (AwakeClock::now() - *occupied_since_ < vacating_allowance) return;
    fail(FERRY_ERR_MISMATCH, "a job is already running at ", endpoint_.name,
         " without this process: ", "rank ", rank(),
         " is a duplicate or beyond its size, or the port is busy with another job");
  }

  // Gives the answer, if one comes.
  std::optional<std::string> queue_up(Store& store) {
    const int64_t ticket = Arrival::of_this_process(endpoint_).file(store, queue::promptly());
    const std::string key = queue::answer_key(ticket);
    if (!await_answer(store, key)) {
      if (!deadline_.passed()) return std::nullopt;
      Arrival::of_this_process(endpoint_, ticket).file(store, queue::promptly());
      obstacle_ =
          join(", or has started without this process, as when rank ", rank(), " is a duplicate");
      if (!store.await({&key, 1}, Deadline(verdict_allowance))) return std::nullopt;
    }
    std::string answer = store.get(key, queue::promptly());
    sign_off(store, ticket);
    return answer;
  }

  static void sign_off(Store& store, int64_t ticket) {
    try {
      store.erase(queue::arrival_key(ticket), queue::promptly());
      store.erase(queue::answer_key(ticket), queue::promptly());
    } catch (const Error&) {
      return;  // rank 0 may exit as soon as the answer has been deleted
    }
  }

  // Gives up early if the round has failed without this rank.
  bool await_answer(Store& store, const std::string& key) {
    for (Duration pause = 1s; !deadline_.passed(); pause = std::min(2 * pause, forever)) {
      if (queue::await_briefly(store, key, next_pause(pause))) return true;
      // Rank 0 writes its answers before it writes that key.
      if (store.find(queue::over_key, queue::promptly())) {
        return store.check({&key, 1}, queue::promptly());
      }
      warn_if_due();
    }
    return false;
  }

  Duration next_pause(Duration wanted) const {
    const Duration pause = std::min(wanted, deadline_.left());
    return warning_due_ ? std::min(pause, *warning_due_ - AwakeClock::now()) : pause;
  }

  void warn_if_due() {
    if (!warning_due_ || AwakeClock::now() < *warning_due_) return;
    warning_due_.reset();
    warn(join("rank ", rank(), " has waited ", to_seconds(joining_warning_time),
              " s for the other ranks at ", endpoint_.name, obstacle_, " and goes on waiting"));
  }

  const StoreEndpoint& endpoint_;
  const Deadline& deadline_;
  bool returning_;
  std::string obstacle_;  // the latest reason for not getting in, for messages
  std::optional<Instant> occupied_since_;
  std::optional<Instant> warning_due_ = AwakeClock::now() + joining_warning_time;
};

}  // namespace

Admission join_round(const StoreEndpoint& endpoint, const Deadline& deadline, bool returning) {
  return Joining(endpoint, deadline, returning).run();
}

}  // namespace ferry
