#include "tune.hpp"

#include <ferry/inspect.h>
#include <ferry/tuning.h>
#include <ferry/version.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "errors.hpp"
#include "text.hpp"
#include "whole_file.hpp"

namespace bench {
namespace {

struct Subjects {
  bool eager_limit = false, segment_size = false;
  std::vector<std::string> collectives;
};

bool has_choice(const std::string& benchmark) {
  return ferry_algorithm_name(benchmark.c_str(), 1) != nullptr;
}

Subjects choose_subjects(const std::vector<std::string>& words) {
  Subjects all{true, true, benchmark_list()};
  std::erase_if(all.collectives, [](const std::string& name) { return !has_choice(name); });
  Subjects named;
  for (const std::string& word : words) {
    if (simplified(word) == "all") return all;
    if (simplified(word) == "eagerlimit") {
      named.eager_limit = true;
    } else if (simplified(word) == "segmentsize") {
      named.segment_size = true;
    } else if (const Benchmark* found = benchmark_named(word); found && has_choice(found->name)) {
      named.collectives.emplace_back(found->name);
    } else {
      throw UsageError("'" + word + "' has nothing to tune; there are eager_limit, segment_size, " +
                       join(all.collectives, ", "));
    }
  }
  return words.empty() ? all : named;
}

void check_job_suits(const Job& job) {
  if (job.ranks() == 1) throw UsageError("tune needs the ranks of a real job, as in mpiexec -n 8");
  for (const auto& [name, neutral] :
       {std::pair{"FERRY_ALGORITHM", "auto"}, {"FERRY_REPRODUCIBLE", "off"}}) {
    if (job.bitwise_or(ferry_setting(name) != std::string_view(neutral))) {
      throw UsageError(format("%s overrides the algorithms that tune tries; unset it", name));
    }
  }
}

std::string opening_comment(const Job& job, const Options& options) {
  const std::vector<std::string> hosts = job.host_names();
  if (!job.leads()) return {};
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 16> date{};
  std::strftime(date.data(), date.size(), "%F", gmtime_r(&now, &parts));
  return format("# For FERRY_TUNING. Measured by ferry-bench %s on %s, %s, with memory %s%s%s.\n",
                ferry_version(), hosts.front().c_str(), date.data(),
                options.memory_letters().c_str(), options.reuse ? " and input reused" : "",
                options.read_output ? " and output read" : "");
}

}  // namespace

std::string Tuner::text() const {
  std::string all = "version = 1\n\n" + heading + '\n';
  for (const std::string& line : lines) all += line + '\n';
  return all;
}

void Tuner::apply(const std::string& line) const {
  require(ferry_comm_set_tuning(job.comm(), (text() + line).c_str()));
}

void Tuner::add(const std::string& line, const std::string& comment) {
  lines.push_back(format("%-44s # %s", line.c_str(), comment.c_str()));
}

void Tuner::say(const std::string& line) const {
  if (job.leads()) print_line(line);
}

std::vector<Series> Tuner::series_of(const std::vector<std::string>& benchmarks,
                                     const std::vector<size_t>& sizes) const {
  Options narrowed = options;
  narrowed.benchmarks = benchmarks;
  narrowed.sizes = sizes;
  std::sort(narrowed.sizes.begin(), narrowed.sizes.end());
  return select_series(job, narrowed);
}

double Tuner::volume(const Series& series) const {
  return series.benchmark.make({job, options, series.type, series.op, 1})->accounting().volume;
}

void tune(Job& job, const Options& options, const Source& source) {
  const Subjects subjects = choose_subjects(options.benchmarks);
  check_job_suits(job);
  const std::string& path = options.tune->path;
  job.attempt([&] {
    if (job.leads()) check_replaceable(path);
  });

  int nodes = 0;
  require(ferry_comm_count_nodes(job.comm(), &nodes));
  Tuner tuner{job,
              options,
              source,
              format("[ranks = %d, nodes = %d, transport = %s]", job.ranks(), nodes,
                     ferry_setting("FERRY_TRANSPORT")),
              {}};
  tuner.say("# Tuning for " + tuner.heading);
  tuner.say(format(
      "# Gain: the built-in choice's time over another's. A rule needs %.2f in all %d heats.",
      1 + options.tune->margin, Contest::heats));
  if (subjects.eager_limit) tune_eager_limit(tuner);
  if (subjects.segment_size) tune_segment_size(tuner);
  if (!subjects.collectives.empty()) tune_algorithms(tuner, subjects.collectives);

  tuner.apply();  // proves that Ferry reads it
  const std::string text = opening_comment(job, options) + tuner.text();
  job.attempt([&] {
    if (job.leads()) replace_file(path, text);
  });
  tuner.say("\n# Wrote " + path +
            (tuner.lines.empty() ? ", with no rule: nothing clearly beat the built-in choices"
                                 : ", for FERRY_TUNING:"));
  for (const std::string& line : tuner.lines) tuner.say(line);
}

}  // namespace bench
