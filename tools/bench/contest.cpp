#include "contest.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "errors.hpp"
#include "text.hpp"
#include "units.hpp"

namespace bench {

std::string Event::title() const {
  const Benchmark& benchmark = series->benchmark;
  return benchmark.name + (benchmark.is(has_no_size) ? "" : " at " + size_text(bytes()));
}

std::vector<double> Contest::Standing::gains() const {
  std::vector<double> medians(ratios.size());
  std::transform(ratios.begin(), ratios.end(), medians.begin(), median);
  return medians;
}

double Contest::Standing::mean_gain() const {
  double logarithms = 0;
  for (const double gain : gains()) logarithms += std::log(gain);
  return std::exp(logarithms / static_cast<double>(ratios.size()));
}

Contest::Contest(const Job& job, const Options& options, const Buffers& buffers,
                 std::vector<Event> events, Entrant incumbent,
                 const std::vector<Entrant>& challengers)
    : job_(job),
      options_(options),
      buffers_(buffers),
      events_(std::move(events)),
      incumbent_{std::move(incumbent), {}, {}, {}} {
  for (const Entrant& entrant : challengers) {
    challengers_.push_back({entrant, {}, Times(events_.size()), std::vector(events_.size(), true)});
  }
}

void Contest::run_heat() {
  // Most challengers are far behind, which a few rounds show.
  constexpr int first_rounds = 3;
  const int rounds = is_first_heat_ ? std::min(first_rounds, options_.batches) : options_.batches;
  std::vector<Standing*> field = {&incumbent_};
  for (Standing& challenger : challengers_) {
    if (challenger.is_in) field.push_back(&challenger);
  }
  if (field.size() == 1) return;

  std::vector<Times> times(field.size(), Times(events_.size()));
  for (int round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < field.size(); ++turn) {
      // The order reverses in each round, so that a drift in the machine's speed favours no
      // entrant.
      const size_t index = round % 2 == 0 ? turn : field.size() - 1 - turn;
      run_batches(*field[index], times[index]);
    }
  }
  for (size_t i = 1; i < field.size(); ++i) judge_heat(*field[i], times[i], times[0]);
  is_first_heat_ = false;
}

Trial Contest::trial_of(const Event& event) const {
  const Series& series = *event.series;
  return {series.benchmark,
          {job_, options_, series.type, series.op, event.count},
          Library::ferry,
          buffers_};
}

// Warm-up effects weigh more in a short batch, so an entrant makes as many calls as the incumbent,
// unless it is far slower.
void Contest::enter(Standing& standing) const {
  constexpr int far = 8;
  for (size_t i = 0; i < events_.size(); ++i) {
    const Trial trial = trial_of(events_[i]);
    if (const std::string wrong = trial.check(); !wrong.empty()) {
      throw JobError(format("wrong result in %s with %s: %s", events_[i].title().c_str(),
                            standing.entrant.name.c_str(), wrong.c_str()));
    }
    const int own = trial.choose_calls();
    const bool follows = &standing != &incumbent_ && own * far > incumbent_.calls[i];
    standing.calls.push_back(follows ? incumbent_.calls[i] : own);
  }
}

void Contest::run_batches(Standing& standing, Times& times) const {
  standing.entrant.apply();
  if (standing.calls.empty()) enter(standing);
  for (size_t i = 0; i < events_.size(); ++i) {
    const Trial trial = trial_of(events_[i]);
    trial.time_batch(standing.calls[i]);  // warms up
    times[i].push_back(trial.time_batch(standing.calls[i]).slowest_seconds);
  }
}

void Contest::judge_heat(Standing& challenger, const Times& own, const Times& incumbents) const {
  const double clear = 1 + options_.tune->margin;
  // Among many events, the first heat's few rounds show a small loss somewhere by chance.
  const double clear_loss = 1 / (is_first_heat_ ? clear * clear : clear);
  bool lost = false;
  for (size_t i = 0; i < events_.size(); ++i) {
    std::vector<double> ratios(own[i].size());
    std::transform(incumbents[i].begin(), incumbents[i].end(), own[i].begin(), ratios.begin(),
                   std::divides());
    const auto behind = static_cast<size_t>(
        std::count_if(ratios.begin(), ratios.end(), [](double ratio) { return ratio <= 1; }));
    // Any one batch may have been interrupted.
    const bool is_steady = behind <= std::max<size_t>(1, ratios.size() / 4);
    challenger.has_won[i] = challenger.has_won[i] && is_steady && median(ratios) >= clear;
    challenger.ratios[i].insert(challenger.ratios[i].end(), ratios.begin(), ratios.end());
    lost |= median(challenger.ratios[i]) <= clear_loss;
  }
  const auto& won = challenger.has_won;
  challenger.is_in = !lost && std::count(won.begin(), won.end(), true) > 0;
}

const Contest::Standing& Contest::best() const {
  const auto rank = [](const Standing& s) { return std::pair(s.is_in, s.mean_gain()); };
  return *std::max_element(challengers_.begin(), challengers_.end(),
                           [&](const Standing& a, const Standing& b) { return rank(a) < rank(b); });
}

}  // namespace bench
