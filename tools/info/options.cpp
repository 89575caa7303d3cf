#include "options.hpp"

#include <ferry/version.h>

#include <CLI/CLI.hpp>

namespace info {
namespace {

constexpr int most_ranks = 4096;
constexpr int exit_usage = 2;

}  // namespace

Options parse_options(int argc, char** argv) {
  Options options;
  CLI::App app(
      "Shows Ferry's versions, transport and settings, and each rank's cores, GPU and NIC.",
      "ferry-info");
  app.set_version_flag("-v,--version", std::string("ferry-info ") + ferry_version());
  app.add_option("--topology", options.topology, "Plan for the node in this file, from lstopo")
      ->type_name("FILE.xml");
  app.add_option("--ranks", options.ranks, "Plan for this many ranks on a node [one for each GPU]")
      ->check(CLI::Range(1, most_ranks));
  app.add_flag("--copies", options.copies, "Find the fastest ways to copy on rank 0's node")
      ->excludes("--topology", "--ranks");
  app.add_flag("--json", options.json, "Print JSON");
  app.footer(
      "Examples:\n"
      "  srun ferry-info                            what a job like this one gets\n"
      "  ferry-info --topology node.xml --ranks 4   what 4 ranks would get on that node");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    options.exit_status = app.exit(error) == 0 ? EXIT_SUCCESS : exit_usage;
  }
  return options;
}

}  // namespace info
