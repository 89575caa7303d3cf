// Decides whether any of several configurations of Ferry, the challengers, is clearly faster than
// the present one, the incumbent.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "trial.hpp"

namespace bench {

// One benchmark at one size.
struct Event {
  const Series* series;
  size_t count;

  size_t bytes() const { return count * ferry_dtype_size(series->type.ferry); }
  std::string title() const;
};

struct Entrant {
  std::string name;
  std::function<void()> apply;  // collective; may restart Ferry
};

// Each heat alternates batches of the incumbent and of the challengers that are left. To stay, one
// must win the same event by the margin in every heat, and overall lose none by it. All of it is
// collective, and every rank comes to the same standings.
class Contest {
 public:
  static constexpr int heats = 3;

  struct Standing {
    Entrant entrant;
    // These three are by event.
    std::vector<int> calls;                   // in a batch
    std::vector<std::vector<double>> ratios;  // of the incumbent's time to its own, in each round
    std::vector<bool> has_won;                // in every heat so far
    bool is_in = true;

    std::vector<double> gains() const;  // the median ratios
    double mean_gain() const;
  };

  Contest(const Job& job, const Options& options, const Buffers& buffers, std::vector<Event> events,
          Entrant incumbent, const std::vector<Entrant>& challengers);

  // The first also checks every entrant's results, and throws JobError if one is wrong.
  void run_heat();

  const std::vector<Event>& events() const { return events_; }
  const std::string& incumbent() const { return incumbent_.entrant.name; }
  const std::vector<Standing>& challengers() const { return challengers_; }
  // The best of those that are still in, or else of all.
  const Standing& best() const;

 private:
  using Times = std::vector<std::vector<double>>;  // by event, then by round

  Trial trial_of(const Event& event) const;
  void enter(Standing& standing) const;
  void run_batches(Standing& standing, Times& times) const;
  void judge_heat(Standing& challenger, const Times& own, const Times& incumbents) const;

  const Job& job_;
  const Options& options_;
  const Buffers& buffers_;
  std::vector<Event> events_;
  Standing incumbent_;
  std::vector<Standing> challengers_;
  bool is_first_heat_ = true;
};

}  // namespace bench
