// ferry-bench tune: finds what beats Ferry's built-in choices on this job, and writes it down.
#pragma once

#include <string>
#include <vector>

#include "contest.hpp"

namespace bench {

// ---- tune.cpp. Collective. Throws UsageError or JobError, and then leaves the file alone.
void tune(Job& job, const Options& options, const Source& source);

// The state that the stages of tuning share. Each stage starts from what the earlier ones found.
struct Tuner {
  Job& job;
  const Options& options;
  const Source& source;
  std::string heading;             // of the section for this job's shape
  std::vector<std::string> lines;  // of that section, so far

  // The file, less its opening comment.
  std::string text() const;
  // Has Ferry follow the lines so far, and then this one.
  void apply(const std::string& line = "") const;
  void add(const std::string& line, const std::string& comment);
  void say(const std::string& line) const;
  std::vector<Series> series_of(const std::vector<std::string>& benchmarks,
                                const std::vector<size_t>& sizes) const;
  // How many times its size a call moves: the ranks, where the size is that of a block.
  double volume(const Series& series) const;
};

// ---- tune_thresholds.cpp
void tune_eager_limit(Tuner& tuner);
void tune_segment_size(Tuner& tuner);

// ---- tune_algorithms.cpp
void tune_algorithms(Tuner& tuner, const std::vector<std::string>& collectives);

}  // namespace bench
