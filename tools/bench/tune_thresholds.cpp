// A threshold touches many calls, so each value is tried on several benchmarks and sizes.
#include <ferry/inspect.h>

#include <algorithm>
#include <cstdlib>

#include "measure.hpp"
#include "progress.hpp"
#include "text.hpp"
#include "tune.hpp"
#include "units.hpp"

namespace bench {
namespace {

constexpr size_t kib = 1024, mib = 1024 * kib;

struct Threshold {
  const char* name;
  const char* variable;
  std::vector<std::string> values;
  std::function<void(const std::string& value)> set;  // "auto" for the built-in one
};

void skip_threshold(const Tuner& tuner, const char* name, const std::string& reason) {
  if (tuner.job.leads()) print_note(format("skipped: %s, because %s", name, reason.c_str()));
}

void print_standings(const Tuner& tuner, const Threshold& threshold, const Contest& contest) {
  tuner.say(format("\n# %-14s %-36s %-36s Rule", threshold.name, "Most gain", "Least gain"));
  for (const Contest::Standing& standing : contest.challengers()) {
    const std::vector<double> gains = standing.gains();
    const auto describe = [&](auto gain) {
      const Event& event = contest.events()[static_cast<size_t>(gain - gains.begin())];
      return format("%.2f, %s", *gain, event.title().c_str());
    };
    const auto [least, most] = std::minmax_element(gains.begin(), gains.end());
    tuner.say(format("%-16s %-36s %-36s %s", standing.entrant.name.c_str(), describe(most).c_str(),
                     describe(least).c_str(),
                     standing.is_in && &standing == &contest.best() ? "yes" : "no"));
  }
}

// Leaves the winner set.
void tune_threshold(Tuner& tuner, const Threshold& threshold,
                    const std::vector<Series>& selection) {
  if (tuner.job.bitwise_or(ferry_setting(threshold.variable) != std::string_view("auto"))) {
    return skip_threshold(tuner, threshold.name, format("%s is set", threshold.variable));
  }
  std::vector<Event> events;
  for (const Series& series : selection) {
    for (const size_t count : series.counts) events.push_back({&series, count});
  }
  const auto entrant = [&](const std::string& value) {
    return Entrant{value, [&threshold, value] { threshold.set(value); }};
  };
  std::vector<Entrant> challengers(threshold.values.size());
  std::transform(threshold.values.begin(), threshold.values.end(), challengers.begin(), entrant);

  const Buffers buffers = make_buffers(tuner.job, tuner.options, selection, tuner.source);
  Contest contest(tuner.job, tuner.options, buffers, events, entrant("auto"), challengers);
  Progress progress(tuner.job.leads(), Contest::heats);
  for (int heat = 0; heat < Contest::heats; ++heat) {
    progress.show_next(threshold.name);
    contest.run_heat();
  }
  progress.clear();
  print_standings(tuner, threshold, contest);

  const Contest::Standing& best = contest.best();
  threshold.set(best.is_in ? best.entrant.name : "auto");
  if (!best.is_in) return;
  const std::vector<double> gains = best.gains();
  tuner.add(format("%s = %s", threshold.name, best.entrant.name.c_str()),
            format("up to %.2f times as fast", *std::max_element(gains.begin(), gains.end())));
}

}  // namespace

// Ferry reads the eager limit at start-up, so each turn restarts Ferry.
void tune_eager_limit(Tuner& tuner) {
  Threshold threshold{"eager_limit", "FERRY_EAGER_LIMIT", {"16K", "64K", "256K", "1M"}, {}};
  const Options& options = tuner.options;
  if (!tuner.job.has_mpi())
    return skip_threshold(tuner, threshold.name, "it needs an MPI launcher");
  if (options.uses(Memory::device) || options.uses(Memory::alloc)) {
    return skip_threshold(tuner, threshold.name, "it needs ordinary host memory");
  }
  // A fresh start has yet to touch its shared memory, and to learn how best to write it.
  Options warming = options;
  warming.iterations = options.tune->quick ? 1 : 32;
  warming.batches = 2;
  const Series warm_up_series = tuner.series_of({"halo"}, {128 * kib}).front();
  const Meter warm_up(tuner.job, warming, warm_up_series, tuner.source);
  threshold.set = [&](const std::string& value) {
    tuner.job.stop_ferry();
    setenv(threshold.variable, value.c_str(), 1);
    tuner.job.start_ferry();
    warm_up.measure(warm_up_series.counts.front());
  };
  std::vector<std::string> benchmarks = {"halo", "broadcast"};
  if (tuner.job.ranks() == 2) benchmarks.emplace_back("latency");
  // One between each value and the next.
  std::vector<size_t> sizes = {32 * kib, 128 * kib, 512 * kib};
  if (options.tune->quick) {
    threshold.values.resize(1);
    sizes.resize(1);
  }
  tune_threshold(tuner, threshold, tuner.series_of(benchmarks, sizes));
}

void tune_segment_size(Tuner& tuner) {
  Threshold threshold{"segment_size", "FERRY_SEGMENT_SIZE", {"256K", "1M", "16M"}, {}};
  threshold.set = [&](const std::string& value) {
    tuner.apply(value == "auto" ? "" : "segment_size = " + value);
  };
  std::vector<size_t> totals = {2 * mib, 16 * mib};
  if (tuner.options.tune->quick) {
    threshold.values.resize(1);
    totals.resize(1);
  }
  std::vector<Series> selection = tuner.series_of(
      {"broadcast", "all_to_all", "reduce", "all_reduce", "reduce_scatter", "scan"}, totals);
  for (Series& series : selection) {
    for (size_t& count : series.counts) count /= static_cast<size_t>(tuner.volume(series));
  }
  tune_threshold(tuner, threshold, selection);
}

}  // namespace bench
