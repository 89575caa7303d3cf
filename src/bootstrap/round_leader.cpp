// Rank 0's side of a round: it reads the arrivals, checks them, and answers each.
#include <unordered_map>

#include "bootstrap/arrivals.hpp"
#include "bootstrap/packing.hpp"
#include "bootstrap/rendezvous.hpp"

namespace ferry {
namespace {

constexpr Duration absence_warning_time = 10s;
// After a fault, rank 0 waits this long so that late ranks get the error instead of a timeout.
constexpr Duration latecomer_allowance = 2s;
constexpr Duration reading_allowance = 2s;

class RoundLeader {
 public:
  RoundLeader(Store& store, const StoreEndpoint& endpoint, TcpServer* server,
              const Deadline& deadline)
      : store_(store),
        endpoint_(endpoint),
        server_(server),
        start_(AwakeClock::now()),
        end_(deadline.end()),
        limit_(deadline.length()) {}

  std::string run() {
    open();
    take_arrivals_until(start_ + absence_warning_time);
    if (waiting() && !fault_ && AwakeClock::now() < end_) {
      warn(join("after ", to_seconds(absence_warning_time), " s, ", absentees(),
                "; rank 0 goes on waiting"));
    }
    take_arrivals_until(end_);
    take_last_arrivals();
    if (!fault_ && !complete()) {
      fault_ = {FERRY_ERR_TIMEOUT, join("the start timed out after ", seconds_waited(),
                                        " s: ", absentees(), hint_on_loopback())};
    }
    answer();
    if (!fault_) return join(own_ticket_);
    let_answers_be_read();
    throw Error(fault_.status, fault_.text);
  }

 private:
  bool complete() const { return processes_.size() == static_cast<size_t>(largest_size_); }
  bool waiting() const { return !complete() && !cut_short_; }
  double seconds_waited() const {
    const Duration waited = cut_short_ ? AwakeClock::now() - start_ : limit_;
    return to_seconds(std::chrono::round<std::chrono::milliseconds>(waited));
  }

  void open() {
    const Arrival own = Arrival::of_this_process(endpoint_);
    processes_[0] = own.process;
    own_ticket_ = last_ticket_ = own.file(store_, queue::promptly());
    std::vector<int64_t> earlier;
    const int64_t served = store_.add(queue::served_key, 0, queue::promptly());
    for (int64_t ticket = served + 1; ticket < own_ticket_; ++ticket) earlier.push_back(ticket);
    publish(earlier, pack_outcome({}, queue::come_again));
  }

  // Reads arrivals in batches, which grow until one reaches a ticket whose arrival is not written
  // yet.
  void take_arrivals_until(Instant until) {
    for (size_t batch = 1; waiting();) {
      const std::string next = queue::arrival_key(last_ticket_ + 1);
      if (!queue::await_briefly(store_, next, std::min(until, end_) - AwakeClock::now())) return;
      std::vector<std::string> keys = unread_keys();
      keys.resize(std::min(keys.size(), batch));
      if (keys.size() > 1 && !store_.check(keys, queue::promptly())) keys.resize(1);
      batch = 2 * keys.size();
      for (const std::string& encoded : store_.multi_get(keys, queue::promptly())) {
        take(Arrival::decode(encoded), ++last_ticket_);
      }
    }
  }

  // Reads past tickets whose arrivals are missing, as when a process was killed in between.
  // Otherwise later ranks would look absent, and a duplicate just after the last rank would go
  // unnoticed.
  void take_last_arrivals() {
    for (const std::string& key : unread_keys()) {
      const std::optional<std::string> encoded = store_.find(key, queue::promptly());
      ++last_ticket_;
      if (encoded) take(Arrival::decode(*encoded), last_ticket_);
    }
  }

  std::vector<std::string> unread_keys() {
    const int64_t drawn = store_.add(queue::tickets_key, 0, queue::promptly());
    std::vector<std::string> keys;
    for (int64_t ticket = last_ticket_ + 1; ticket <= drawn; ++ticket) {
      keys.push_back(queue::arrival_key(ticket));
    }
    return keys;
  }

  void take(const Arrival& arrival, int64_t ticket) {
    const int rank = arrival.identity.rank;
    if (turns_away(arrival, ticket)) return;
    if (arrival.ends_ticket != 0) {
      if (arrival.ends_ticket < own_ticket_) return;
      cut_short_ = true;
      if (rank == 0) find_duplicate(arrival);
      return;
    }
    if (rank == 0) {
      // The other rank 0 is reading arrivals too, and would wait for the ranks that this one
      // answers.
      Arrival::of_this_process(endpoint_, ticket).file(store_, queue::promptly());
      cut_short_ = true;
      return find_duplicate(arrival);
    }
    tickets_.push_back(ticket);
    badge_names_.push_back(arrival.badge_name);
    if (arrival.identity.size != endpoint_.identity.size) {
      find_fault("rank 0 says that the size is ", endpoint_.identity.size, ", but rank ", rank,
                 " (", arrival.process, ") says ", arrival.identity.size);
    }
    largest_size_ = std::max(largest_size_, arrival.identity.size);
    if (!processes_.try_emplace(rank, arrival.process).second) find_duplicate(arrival);
  }

  // A rank of another job is rejected, and this start goes on. The exception is the other job's
  // rank 0, in a store that neither serves: it reads arrivals too, so both starts fail.
  bool turns_away(const Arrival& arrival, int64_t ticket) {
    const int rank = arrival.identity.rank;
    const auto marks = job_.conflict_with(arrival.job);
    if (!marks || (rank == 0 && server_ == nullptr)) return false;
    if (rank == 0 || arrival.ends_ticket != 0) return true;
    const Failure refusal{
        FERRY_ERR_MISMATCH,
        join("another job is starting at ", endpoint_.name, ": its rank 0 (", processes_[0],
             ") has ", (*marks)[0], ", but rank ", rank, " (", arrival.process, ") has ",
             (*marks)[1],
             ". Give each job its own port or file; if they are one job, unset that variable")};
    store_.set(queue::answer_key(ticket), pack_outcome(refusal), queue::promptly());
    return true;
  }

  void find_duplicate(const Arrival& arrival) {
    const int rank = arrival.identity.rank;
    find_fault("rank ", rank, " is a duplicate: both ", processes_[rank], " and ", arrival.process,
               " claim it in ", endpoint_.name);
  }

  template <typename... Parts>
  void find_fault(const Parts&... parts) {
    if (fault_) return;
    fault_ = {FERRY_ERR_MISMATCH, join(parts...)};
    end_ = std::min(end_, AwakeClock::now() + latecomer_allowance);
  }

  std::string absentees() const {
    std::vector<bool> present(static_cast<size_t>(endpoint_.identity.size));
    for (const auto& [rank, process] : processes_) present[static_cast<size_t>(rank)] = true;
    return name_absentees(present, "arrived at " + endpoint_.name);
  }

  // Many systems give their own name a loopback address.
  std::string hint_on_loopback() const {
    if (server_ == nullptr) return "";
    const TcpAddress bound = server_->address();
    const bool surprising =
        bound.host.starts_with("127.") && !endpoint_.name.ends_with(bound.text());
    return surprising ? join(", which listens on ", bound.host, " only (see FERRY_STORE_HOST)")
                      : "";
  }

  void answer() {
    // This comes first, so that no outsider can read what the ranks exchange next.
    if (server_ != nullptr && !fault_) server_->seal(badge_names_);
    publish(tickets_, pack_outcome(fault_, join(own_ticket_)));
    if (server_ != nullptr && fault_) store_.set(queue::over_key, "", queue::promptly());
    // After a fault, a second rank 0 may still have to read it.
    if (!fault_) store_.erase(queue::arrival_key(own_ticket_), queue::promptly());
  }

  // The store may live in this process, which is likely to exit after a fault.
  void let_answers_be_read() {
    const Deadline deadline(reading_allowance);
    Backoff backoff(1ms, 50ms);
    for (const int64_t ticket : tickets_) {
      const std::string key = queue::answer_key(ticket);
      while (store_.check({&key, 1}, queue::promptly())) {
        if (!backoff.pause(deadline)) return;
      }
    }
  }

  void publish(const std::vector<int64_t>& tickets, const std::string& answer) {
    std::vector<std::string> keys{queue::served_key};
    std::vector<std::string> values{join(last_ticket_)};
    for (const int64_t ticket : tickets) keys.push_back(queue::answer_key(ticket));
    values.resize(keys.size(), answer);
    store_.multi_set(keys, values, queue::promptly());
  }

  Store& store_;
  const StoreEndpoint& endpoint_;
  TcpServer* server_;  // if this rank serves the store
  Instant start_;
  Instant end_;
  Duration limit_;
  JobMarks job_ = JobMarks::of_this_process(endpoint_.identity);
  int largest_size_ = endpoint_.identity.size;
  int64_t own_ticket_ = 0;
  int64_t last_ticket_ = 0;  // that has been read
  std::vector<int64_t> tickets_;
  std::vector<std::string> badge_names_{endpoint_.badge.name()};
  std::unordered_map<int, std::string> processes_;  // by rank
  Failure fault_;
  bool cut_short_ = false;
};

}  // namespace

std::string receive_ranks(Store& store, const StoreEndpoint& endpoint, TcpServer* server,
                          const Deadline& deadline) {
  return RoundLeader(store, endpoint, server, deadline).run();
}

}  // namespace ferry
