#include "runtime/tuning.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace ferry {
namespace {

std::string read_tuning_file(const std::string& path) {
  constexpr size_t largest = 1 * MiB;
  const auto refuse = [&](const std::string& reason) {
    fail(FERRY_ERR_INVALID, "FERRY_TUNING: cannot read ", path, ": ", reason);
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) refuse(std::generic_category().message(errno));
  std::string text(largest + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (std::ferror(file.get()) != 0) refuse(std::generic_category().message(errno));
  if (text.size() > largest) refuse("a tuning file has at most 1 MiB");
  return text;
}

}  // namespace

Tuning load_tuning(Settings& settings) {
  Tuning tuning;
  tuning.reproducible = settings.reproducible;
  tuning.segment_bytes = settings.segment_bytes;
  tuning.transport = settings.transport;
  tuning.force(settings.algorithm);
  if (const std::string& path = settings.tuning_file; !path.empty()) {
    tuning.rules = std::make_shared<TuningRules>(
        TuningRules::read(read_tuning_file(path), "FERRY_TUNING: " + path));
    settings.tuning_digest = tuning.rules->digest();
  }
  return tuning;
}

void apply_tuning_to_job(const Tuning& tuning, const Roster& roster, Settings& settings) {
  if (!tuning.rules) return;
  JobShape shape{static_cast<size_t>(roster.size()), 0, settings.transport};
  for (int rank = 0; rank < roster.size(); ++rank)
    shape.nodes += roster.node_of(rank) == rank ? 1U : 0U;
  if (!settings.eager_limit) settings.eager_limit = tuning.rules->eager_limit(shape);
  if (roster.rank() == 0 && shape.ranks > 1 && !tuning.rules->cover(shape)) {
    warn(join("FERRY_TUNING: ", settings.tuning_file, " has no section for this job, ",
              section_heading(shape), ", so the world keeps the built-in choices"));
  }
}

}  // namespace ferry
