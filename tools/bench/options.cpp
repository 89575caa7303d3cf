#include "options.hpp"

#include <ferry/version.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "catalog.hpp"
#include "errors.hpp"
#include "nccl_tests.hpp"
#include "text.hpp"
#include "units.hpp"

namespace bench {
namespace {

constexpr int most_calls = 1'000'000'000;
constexpr int most_in_flight = 65536;

// The text of the options that need more parsing than CLI11 does.
struct Words {
  std::vector<std::string> positional, sizes;
  std::string range = ":", type, op = "sum", device, stream, format = "table";
  std::optional<std::string> min_bandwidth, max_latency, memory_limit;
  bool version = false;
  TuneOptions tune;
  double margin_percent = 100 * tune.margin;
};

void declare_workload(CLI::App& app, Options& options, Words& words) {
  app.add_option("benchmark", words.positional,
                 "What to run, or tune; then, optionally, H, D or A for each side's memory");
  CLI::Option* range =
      app.add_option("-m,--message-size", words.range, "Bytes per rank, doubling (8:1M)")
          ->type_name("[MIN:]MAX");
  app.add_option("-s,--sizes", words.sizes, "These sizes instead, such as 8,1000,3M")
      ->type_name("LIST")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(range);
  app.add_option("-M,--mem-limit", words.memory_limit, "Leave out sizes whose buffers are larger")
      ->type_name("SIZE");
  app.add_option("-T,--dtype,--type", words.type,
                 "Element type, or all (float32 for reductions, else byte)");
  app.add_option("--op", words.op, "Operator of the reductions (sum)");
  app.add_option("-d,--accelerator", words.device, "Where the buffers are (host)")
      ->transform(CLI::IsMember({"host", "cuda", "alloc"}, CLI::ignore_case));
  app.add_option("--stream", words.stream, "Queue the calls on a CUDA stream, or capture them")
      ->transform(CLI::IsMember({"queued", "captured"}, CLI::ignore_case));
  app.add_option("-W,--window-size", options.window, "Messages in flight (64, or 64 MiB)")
      ->check(CLI::Range(1, most_in_flight).description(""));
}

void declare_method(CLI::App& app, Options& options) {
  app.add_option("-i,--iterations", options.iterations, "Calls in a batch (as many as take 4 ms)")
      ->check(CLI::Range(1, most_calls).description(""));
  app.add_option("-x,--warmup", options.warmup, "Extra untimed calls at each size (0)")
      ->check(CLI::Range(0, most_calls).description(""));
  app.add_option("--batches", options.batches, "Batches to take the median of (7)")
      ->check(CLI::Range(1, most_calls).description(""));
  app.add_option("-t,--num_test_calls", options.test_calls,
                 "Tests of a non-blocking collective while computing (0)")
      ->check(CLI::Range(0, most_calls).description(""));
  app.add_option("--tail-lat", options.percentiles,
                 "Or -z[LIST]: add these percentiles of single calls (50,90,99)")
      ->type_name("LIST")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 99).description(""));
  app.add_flag("--reuse", options.reuse, "Do not rewrite the input before each call");
  app.add_flag("--read-output", options.read_output, "Read the output after each call");
  CLI::Option* vs_mpi = app.add_flag_callback(
      "--vs-mpi", [&] { options.rival = Rival::mpi; },
      "Alternate with MPI; ratio = MPI's time / Ferry's");
  CLI::Option* vs_nccl =
      app.add_flag_callback(
             "--vs-nccl", [&] { options.rival = Rival::nccl; }, "Alternate with NCCL, on a stream")
          ->excludes(vs_mpi);
  app.add_flag_callback(
         "--vs-malloc", [&] { options.rival = Rival::malloc; },
         "Alternate ferry_alloc's memory with ordinary memory")
      ->excludes(vs_mpi, vs_nccl);
  app.add_flag("-c,--validation,--check", options.check, "Check the results at each size");
}

void declare_output(CLI::App& app, Options& options, Words& words) {
  app.add_flag("-f,--full", options.full, "Add minimum, maximum and iterations to the table");
  app.add_option("--format", words.format, "How to print the results (table)")
      ->transform(CLI::IsMember({"table", "csv", "json"}, CLI::ignore_case));
  app.add_option("--min-bw", words.min_bandwidth, "Fail if no size reaches this bus bandwidth")
      ->type_name("MB/s");
  app.add_option("--max-latency", words.max_latency, "Fail if every size takes longer than this")
      ->type_name("us");
  app.add_flag("-v,--version", words.version, "Print the version and exit");
}

void declare_tuning(CLI::App& app, Words& words) {
  CLI::App* group = app.add_option_group("Options of tune");
  group->add_option("-o,--output", words.tune.path, "The file to write (ferry.tuning)")
      ->type_name("FILE");
  group
      ->add_option("--margin", words.margin_percent,
                   "How much faster a choice must be for a rule (10)")
      ->type_name("PERCENT")
      ->check(CLI::Range(1, 1000).description(""));
  group->add_flag("--quick", words.tune.quick, "Few sizes and short batches: a trial run");
}

void refuse_any(const CLI::App& app, std::initializer_list<const char*> names, const char* reason) {
  for (const char* name : names) {
    if (app.count(name) > 0) throw UsageError(format("%s %s", name, reason));
  }
}

// Also fills in the defaults that differ from a benchmark's.
void read_tuning(const CLI::App& app, Words& words, Options& options) {
  if (words.positional.empty() || simplified(words.positional.front()) != "tune") {
    return refuse_any(app, {"--output", "--margin", "--quick"}, "is only for 'ferry-bench tune'");
  }
  refuse_any(app,
             {"--vs-mpi", "--vs-malloc", "--vs-nccl", "--stream", "--full", "--format", "--min-bw",
              "--max-latency", "--tail-lat"},
             "does not go with tune");
  if (simplified(words.type) == "all") throw UsageError("tune takes one --dtype");
  words.positional.erase(words.positional.begin());
  TuneOptions& tune = options.tune.emplace(words.tune);
  if (tune.path.empty()) throw UsageError("--output needs the name of a file");
  tune.margin = words.margin_percent / 100;
  tune.has_named_sizes = app.count("--message-size") + app.count("--sizes") > 0;
  if (!tune.has_named_sizes) words.range = "8:16M";
  if (!tune.has_named_sizes && tune.quick) words.sizes = {"64", "16K", "256K"};
  if (tune.quick && app.count("--batches") == 0) options.batches = 3;
  options.batch_seconds = tune.quick ? 0.0005 : 0.002;
}

std::optional<Memory> side_named(const std::string& word) {
  if (simplified(word) == "h") return Memory::host;
  if (simplified(word) == "d") return Memory::device;
  if (simplified(word) == "a") return Memory::alloc;
  return std::nullopt;
}

Memory memory_of_both_sides(const Words& words, const Options& options) {
  if (words.device.empty() && options.launch != Launch::blocking) return Memory::device;
  if (words.device.empty()) return options.rival == Rival::malloc ? Memory::alloc : Memory::host;
  if (words.device == "cuda") return Memory::device;
  return words.device == "alloc" ? Memory::alloc : Memory::host;
}

void read_positional(const Words& words, Options& options) {
  std::vector<Memory> sides;
  for (const std::string& word : words.positional) {
    if (const auto side = side_named(word)) {
      sides.push_back(*side);
    } else {
      options.benchmarks.push_back(word);
    }
  }
  if (sides.empty()) sides.assign(2, memory_of_both_sides(words, options));
  if (sides.size() != 2) throw UsageError("give H, D or A for both sides, as in 'latency H D'");
  options.sides = {sides[0], sides[1]};
  if (options.rival == Rival::malloc &&
      (options.uses(Memory::device) || !options.uses(Memory::alloc))) {
    throw UsageError("--vs-malloc needs ferry_alloc's memory on a side, and device memory on none");
  }
  if (options.launch != Launch::blocking &&
      (options.uses(Memory::host) || options.uses(Memory::alloc)))
    throw UsageError("--stream and --vs-nccl need device memory on both sides");
  if (options.read_output && options.uses(Memory::device))
    throw UsageError("--read-output does not go with device memory");
  if (options.benchmarks.empty() && !options.tune)
    throw UsageError("name a benchmark: " + benchmark_names());
}

void read_words(const Words& words, Options& options) {
  if (!words.stream.empty() || options.rival == Rival::nccl) {
    options.launch = words.stream == "captured" ? Launch::captured : Launch::queued;
    options.reuse = true;  // rewriting would make the host wait
  }
  read_positional(words, options);
  for (const std::string& size : words.sizes) options.sizes.push_back(parse_size("--sizes", size));
  if (options.sizes.empty()) options.sizes = parse_size_range("-m", words.range);
  if (words.memory_limit) options.memory_limit = parse_size("-M", *words.memory_limit);
  if (!words.type.empty())
    options.types = find_types("--dtype", words.type, {"mpi_char", "mpi_int", "mpi_float"});
  options.operators = {&find_operator("--op", words.op)};
  if (!options.percentiles.empty() && options.launch != Launch::blocking)
    throw UsageError("-z does not go with --stream");
  if (words.format == "csv") options.format = Format::csv;
  if (words.format == "json") options.format = Format::json;
  if (words.min_bandwidth) {
    options.min_bytes_per_second = parse_bytes_per_second("--min-bw", *words.min_bandwidth);
  }
  if (words.max_latency) options.max_seconds = parse_seconds("--max-latency", *words.max_latency);
}

// In reverse, for CLI11. As in OSU, the list of -z is optional, and so must be attached to it.
std::vector<std::string> arguments_of(int argc, char** argv) {
  std::vector<std::string> arguments;
  for (int i = argc - 1; i > 0; --i) {
    std::string& word = arguments.emplace_back(argv[i]);
    if (word == "-z" || word == "--tail-lat") word = "-z50,90,99";
    if (word.starts_with("-z")) word.replace(0, 2, "--tail-lat=");
  }
  return arguments;
}

std::string help_footer() {
  constexpr size_t width = 90;
  std::string text = "Benchmarks: " + benchmark_names();
  for (size_t line = 0; text.size() - line > width;) {
    line = text.rfind(' ', line + width);
    text.replace(line, 1, "\n  ");
  }
  return text +
         "\nAn i before a collective's name makes it non-blocking. A name of nccl-tests', such as\n"
         "all_reduce_perf, takes their options instead of these; add --help to see them."
         "\n\nExamples:\n  mpiexec -bind-to core -n 2 ferry-bench all_reduce -c --vs-mpi\n"
         "  mpiexec -bind-to core -n 8 ferry-bench tune -o node.tuning";
}

}  // namespace

Options parse_options(int argc, char** argv) {
  // Not the name of a file that tune is to write.
  const bool tunes = std::any_of(argv + 1, argv + argc,
                                 [](const char* word) { return simplified(word) == "tune"; });
  if (!tunes && std::any_of(argv + 1, argv + argc, is_nccl_test))
    return parse_nccl_test(argc, argv);
  Options options;
  Words words;
  CLI::App app("Measures Ferry, alone or against MPI or NCCL. See ferry-bench(1).", "ferry-bench");
  app.footer(help_footer());
  app.get_formatter()->column_width(36);
  declare_workload(app, options, words);
  declare_method(app, options);
  declare_output(app, options, words);
  declare_tuning(app, words);
  try {
    app.parse(arguments_of(argc, argv));
  } catch (const CLI::CallForHelp&) {
    options.reply = app.help();
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (words.version) options.reply = format("ferry-bench %s\n", ferry_version());
  if (!options.reply.empty()) return options;
  read_tuning(app, words, options);
  read_words(words, options);
  return options;
}

}  // namespace bench
