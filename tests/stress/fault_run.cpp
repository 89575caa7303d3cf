#include "fault_run.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "../ranks/support/harness.hpp"

namespace ranks {
namespace {

using namespace std::chrono_literals;

constexpr double short_deadline = 2;
constexpr double long_deadline = 60;
// Several times what Ferry promises, for a loaded machine.
constexpr auto bound_on_leaving = 20s;
constexpr const char* reason_for_abort = "a call failed elsewhere";

// What will happen. Every rank knows it, but none acts on that before Ferry tells it.
struct Plot {
  Plot(const Options& options, int size)
      : dice(mix(options.recipe.seed, static_cast<uint64_t>(options.fault))),
        victim(dice.below(size)),
        second_victim(size > 3 && dice.one_in(3) ? (victim + 1 + dice.below(size - 1)) % size
                                                 : -1) {}

  Dice dice;
  int victim;
  int second_victim;  // is killed about the time of the shrink; or -1
  int quiet_rounds = dice.below(60);
  std::chrono::microseconds delay{1 + dice.below(5000)};
  std::chrono::microseconds second_delay{1 + dice.below(dice.one_in(2) ? 200 : 5000)};
  bool wakes_early = dice.one_in(2);  // while the survivors work, or else once they have left
};

// The kernel sends it, whatever this process is doing by then.
void signal_self_after(int signal, std::chrono::microseconds delay) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = signal;
  const itimerspec once{{}, {0, std::chrono::nanoseconds(delay).count()}};
  timer_t timer{};
  ASSERT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  ASSERT_EQ(timer_settime(timer, 0, &once, nullptr), 0);
}

void die_after(std::chrono::microseconds delay) {
  give_verdict(!testing::Test::HasFailure());
  signal_self_after(SIGKILL, delay);
}

// A child that sends this process SIGCONT once `files` exist, or after `limit` at the latest.
class Waker {
 public:
  explicit Waker(const std::vector<std::string>& files, std::chrono::seconds limit = 60s)
      : child_(fork()) {
    if (child_ != 0) return;
    const pid_t parent = getppid();
    const auto deadline = std::chrono::steady_clock::now() + limit;
    for (const std::string& file : files) {
      while (access(file.c_str(), F_OK) != 0 && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(10ms);
      }
    }
    if (getppid() == parent) kill(parent, SIGCONT);
    _exit(0);
  }
  ~Waker() { waitpid(child_, nullptr, 0); }
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;

 private:
  pid_t child_;
};

template <typename Call>
void expect_to_leave_in_time(const char* function, Call call) {
  const auto start = std::chrono::steady_clock::now();
  const ferry_status status = call();
  if (std::chrono::steady_clock::now() - start > bound_on_leaving) {
    report_failure(function + std::string(" took too long"));
  }
  if (status != FERRY_OK) expect_error(status, FERRY_ERR_TIMEOUT, "keep them allocated");
}

std::string naming(int rank) { return "rank " + std::to_string(rank) + "\\b"; }

class FaultRun {
 public:
  FaultRun(ferry_comm world, const Options& options)
      : world_(world), options_(options), plot_(options, ferry_size(world)) {}

  void run() {
    if (options_.fault == Fault::suspend) return sit_out_suspension();
    suffer_fault();
    if (rank_ == plot_.victim && options_.fault == Fault::leave) return (void)ferry_finalize();
    if (rank_ != plot_.victim) recover();
    for (const Workload& workload : workloads_) {
      for (ferry_comm comm : workload.groups()) {
        expect_to_leave_in_time("ferry_comm_destroy", [comm] { return ferry_comm_destroy(comm); });
      }
    }
    expect_to_leave_in_time("ferry_finalize", [this] {
      const ferry_status status = ferry_finalize();
      // A woken victim may have seen only aborts so far, and learn here that it was left behind.
      const bool left_behind = status == FERRY_ERR_PEER_LOST || status == FERRY_ERR_TIMEOUT;
      return rank_ == plot_.victim && left_behind ? FERRY_OK : status;
    });
    let_victim_wake();
  }

 private:
  bool stops() const { return options_.fault == Fault::stop; }

  int rank_in(ferry_comm comm, int world_rank) const {
    int rank = FERRY_NO_PEER;
    if (world_rank >= 0) expect_ok(ferry_comm_translate_rank(world_, world_rank, comm, &rank));
    return rank;
  }

  std::string word_from(int rank) const { return options_.folder + "/" + std::to_string(rank); }
  void let_victim_wake() const { std::ofstream{word_from(rank_)}; }

  // Works on a copy, so that `comm` itself stays in step on all its members.
  Workload* begin_work(ferry_comm comm, int victim, Fault fault) {
    ferry_comm copy = nullptr;
    const ferry_status status = ferry_comm_dup(comm, &copy);
    if (status != FERRY_OK) {
      judge({comm, status, ferry_last_error()}, victim, fault);
      return nullptr;
    }
    Recipe recipe = options_.recipe;
    recipe.seed = mix(recipe.seed, static_cast<uint64_t>(ferry_size(comm)));
    recipe.confirms_groups = true;
    return &workloads_.emplace_back(copy, recipe, [=, this](const Casualty& casualty) {
      judge(casualty, victim, fault);
      // As an application must: others may be waiting for this rank in groups without the victim.
      for (ferry_comm group : workloads_.back().groups()) {
        expect_ok(ferry_comm_abort(group, reason_for_abort));
      }
    });
  }

  void judge(const Casualty& casualty, int victim, Fault fault) const {
    const int suspect = rank_in(casualty.comm, victim);
    const bool named = matches(casualty.text, naming(suspect));
    // Only a collective among the victim's own group is sure to see past the rank it waits for.
    const bool indirect = suspect == FERRY_NO_PEER || matches(casualty.text, "^(send|recv|probe)");
    const bool was_left = rank_ == victim && fault == Fault::stop;
    const bool right =
        casualty.status == FERRY_ERR_PEER_LOST
            ? matches(casualty.text, reason_for_abort) || (named && fault != Fault::stop) ||
                  was_left
            : casualty.status == FERRY_ERR_TIMEOUT && fault == Fault::stop && (named || indirect);
    if (right && victim >= 0) return;
    report_failure("the victim is rank " + std::to_string(suspect) + " of this group, but got " +
                   ferry_status_name(casualty.status) + ": " + casualty.text);
  }

  void suffer_fault() {
    Workload* workload = begin_work(world_, plot_.victim, options_.fault);
    ASSERT_NE(workload, nullptr);
    std::optional<Waker> waker;
    if (stops() && rank_ == plot_.victim) waker.emplace(words_from_survivors());
    for (int round = 0; round < plot_.quiet_rounds; ++round) ASSERT_TRUE(workload->run_round());
    for (ferry_comm group : workload->groups()) {
      expect_ok(ferry_comm_set_timeout(group, stops() ? 2 * short_deadline : long_deadline));
    }
    // For the others this may fail already, and then so does their next round.
    const ferry_status all_ready = ferry_barrier(workload->groups().front(), nullptr);
    if (rank_ == plot_.victim && expect_ok(all_ready)) {
      if (options_.fault == Fault::leave) return;
      stops() ? signal_self_after(SIGSTOP, plot_.delay) : die_after(plot_.delay);
    }
    while (workload->run_round()) continue;
  }

  // Every rank stops for longer than its deadline, and nothing may fail.
  void sit_out_suspension() {
    Workload* workload = begin_work(world_, -1, Fault::none);
    ASSERT_NE(workload, nullptr);
    for (ferry_comm group : workload->groups())
      expect_ok(ferry_comm_set_timeout(group, 2 * short_deadline));
    expect_ok(ferry_barrier(world_, nullptr));
    {
      const Waker waker({options_.folder + "/never"}, 6s);
      signal_self_after(SIGSTOP, plot_.delay);
      while (workload->operations() < 3 * options_.operations) ASSERT_TRUE(workload->run_round());
    }
    expect_ok(ferry_finalize());
  }

  std::vector<std::string> words_from_survivors() const {
    std::vector<std::string> files;
    for (int rank = 0; rank < ferry_size(world_); ++rank) {
      if (rank != plot_.victim && rank != plot_.second_victim) files.push_back(word_from(rank));
    }
    return files;
  }

  // Whatever a rank's first error said, the world names the victim to all.
  void expect_world_to_name_victim() const {
    if (stops()) expect_ok(ferry_comm_set_timeout(world_, 2 * short_deadline));
    const ferry_status status = ferry_monitored_barrier(world_, stops() ? short_deadline : 0);
    // The second victim may be quicker to die than the news of the first is to come.
    if (status == FERRY_ERR_PEER_LOST && matches(ferry_last_error(), naming(plot_.second_victim))) {
      return;
    }
    expect_error(status, stops() ? FERRY_ERR_TIMEOUT : FERRY_ERR_PEER_LOST, naming(plot_.victim));
  }

  ferry_comm shrink(ferry_comm parent) const {
    ferry_comm child = nullptr;
    if (!expect_ok(ferry_comm_shrink(parent, &child))) throw std::runtime_error("cannot go on");
    expect_ok(ferry_comm_set_timeout(child, long_deadline));
    return child;
  }

  void recover() {
    expect_world_to_name_victim();
    if (rank_ == plot_.second_victim) die_after(plot_.second_delay);
    ferry_comm survivors = shrink(world_);
    if (plot_.wakes_early) let_victim_wake();
    if (rank_in(survivors, plot_.second_victim) != FERRY_NO_PEER) {
      Workload* doomed = begin_work(survivors, plot_.second_victim, Fault::kill);
      while (doomed != nullptr && doomed->run_round()) continue;
      survivors = shrink(survivors);
    }
    for (int rank = 0, place = 0; rank < ferry_size(world_); ++rank) {
      const bool lives = rank != plot_.victim && rank != plot_.second_victim;
      ASSERT_EQ(rank_in(survivors, rank), lives ? place++ : FERRY_NO_PEER) << "rank " << rank;
    }
    Workload* workload = begin_work(survivors, -1, Fault::none);
    ASSERT_NE(workload, nullptr);
    while (workload->operations() < options_.operations && workload->run_round()) continue;
    expect_ok(ferry_barrier(survivors, nullptr));
  }

  ferry_comm world_;
  int rank_ = ferry_rank(world_);
  const Options& options_;
  Plot plot_;
  std::deque<Workload> workloads_;  // their buffers outlive Ferry
};

}  // namespace

void run_with_fault(ferry_comm world, const Options& options) { FaultRun(world, options).run(); }

}  // namespace ranks
