// A contest for each collective and size, and a rule for each run of sizes with the same winner.
// Where a rule can have no range, one contest covers all sizes.
#include <ferry/tuning.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "progress.hpp"
#include "text.hpp"
#include "tune.hpp"
#include "units.hpp"

namespace bench {
namespace {

// Unless sizes are named, a rank's buffer stays within this at any number of ranks.
constexpr double largest_volume = 32 << 20;

using Contests = std::span<const Contest>;

const Event& event_of(const Contest& contest) { return contest.events().front(); }

std::string algorithm_now(const Tuner& tuner, const Event& event) {
  const char* name = nullptr;
  require(ferry_comm_get_algorithm(tuner.job.comm(), event.series->benchmark.name, event.count,
                                   event.series->type.ferry, &name));
  return name;
}

void add_contest(const Tuner& tuner, const Buffers& buffers, const std::vector<Event>& events,
                 std::vector<Contest>& contests) {
  const Event& event = events.front();
  const char* operation = event.series->benchmark.name;
  tuner.apply();
  const Entrant incumbent{algorithm_now(tuner, event), [&tuner] { tuner.apply(); }};
  std::vector<Entrant> challengers;
  for (int i = 0; const char* name = ferry_algorithm_name(operation, i); ++i) {
    const Entrant entrant{name, [=, &tuner] { tuner.apply(format("%s = %s", operation, name)); }};
    entrant.apply();
    // Not every one applies to every job: a hierarchy needs several nodes.
    if (name != incumbent.name && name == algorithm_now(tuner, event))
      challengers.push_back(entrant);
  }
  if (challengers.empty()) return;
  contests.emplace_back(tuner.job, tuner.options, buffers, events, incumbent, challengers);
}

std::string winner_of(const Contest& contest) {
  return contest.best().is_in ? contest.best().entrant.name : "";
}

// Calls `visit` with each longest run of contests that have the same `key`.
template <typename Key, typename Visit>
void for_each_run(Contests contests, Key key, Visit visit) {
  for (auto first = contests.begin(); first != contests.end();) {
    const auto last = std::find_if(first, contests.end(),
                                   [&](const Contest& c) { return key(c) != key(*first); });
    visit(Contests(first, last));
    first = last;
  }
}

bool gains_less(const Contest& one, const Contest& other) {
  return one.best().mean_gain() < other.best().mean_gain();
}

void print_findings(const Tuner& tuner, Contests contests) {
  constexpr const char* columns = "%-16s %-12s %-15s %-15s %-5s %s";
  tuner.say(format(columns, "# Collective", "Sizes", "Built in", "Best other", "Gain", "Rule"));
  const auto finding = [](const Contest& c) {
    return std::tuple(event_of(c).series, c.incumbent(), winner_of(c));
  };
  for_each_run(contests, finding, [&](Contests run) {
    const bool won = run.front().best().is_in;
    // Reports the figure that comes closest to changing the verdict.
    const auto [least, most] = std::minmax_element(run.begin(), run.end(), gains_less);
    const Contest::Standing& other = (won ? least : most)->best();
    const Event& first = event_of(run.front());
    const Event& last = run.back().events().back();
    std::string sizes = size_text(first.bytes());
    if (&last != &first) sizes += ".." + size_text(last.bytes());
    tuner.say(format(columns, first.series->benchmark.name, sizes.c_str(),
                     run.front().incumbent().c_str(), other.entrant.name.c_str(),
                     format("%.2f", other.mean_gain()).c_str(), won ? "yes" : "no"));
  });
}

// A rule reaches halfway to the next size that was measured, and never beyond the last.
void add_rules(Tuner& tuner, Contests sweep) {
  const Benchmark& benchmark = event_of(sweep.front()).series->benchmark;
  const auto edge = [&](const Contest& last, const Contest& end_of_sweep, int step) {
    const Contest& next = &last == &end_of_sweep ? last : (&last)[step];
    return size_text((event_of(last).bytes() + event_of(next).bytes()) / 2);
  };
  for_each_run(sweep, winner_of, [&](Contests run) {
    if (!run.front().best().is_in) return;
    std::string calls = benchmark.name;
    if (!benchmark.is(has_no_size) && !benchmark.is(has_pair_counts)) {
      calls +=
          ' ' + edge(run.front(), sweep.front(), -1) + ".." + edge(run.back(), sweep.back(), 1);
    }
    const double gain = std::min_element(run.begin(), run.end(), gains_less)->best().mean_gain();
    const char* measure = benchmark.is(has_pair_counts) ? "on average" : "at least";
    tuner.add(calls + " = " + winner_of(run.front()),
              format("%s %.2f times as fast", measure, gain));
  });
}

}  // namespace

void tune_algorithms(Tuner& tuner, const std::vector<std::string>& collectives) {
  std::vector<Series> selection = tuner.series_of(collectives, tuner.options.sizes);
  for (Series& series : selection) {
    const auto is_too_large = [&](size_t count) {
      return tuner.volume(series) * static_cast<double>(Event{&series, count}.bytes()) >
             largest_volume;
    };
    if (!tuner.options.tune->has_named_sizes) std::erase_if(series.counts, is_too_large);
  }
  const Buffers buffers = make_buffers(tuner.job, tuner.options, selection, tuner.source);
  std::vector<Contest> contests;
  for (const Series& series : selection) {
    std::vector<Event> events;
    for (const size_t count : series.counts) events.push_back({&series, count});
    if (!series.benchmark.is(has_pair_counts)) {
      for (const Event& event : events) add_contest(tuner, buffers, {event}, contests);
    } else if (!events.empty()) {
      add_contest(tuner, buffers, events, contests);
    }
  }

  // All contests run one heat before any runs the next, so that a win must outlast a passing state
  // of the machine.
  Progress progress(tuner.job.leads(), Contest::heats * contests.size());
  for (int heat = 0; heat < Contest::heats; ++heat) {
    for (Contest& contest : contests) {
      progress.show_next(event_of(contest).title());
      contest.run_heat();
    }
  }
  progress.clear();

  tuner.say("");
  print_findings(tuner, contests);
  for_each_run(
      contests, [](const Contest& contest) { return event_of(contest).series; },
      [&](Contests sweep) { add_rules(tuner, sweep); });
}

}  // namespace bench
