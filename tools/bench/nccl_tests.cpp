#include "nccl_tests.hpp"

#include <CLI/CLI.hpp>

#include "catalog.hpp"
#include "errors.hpp"
#include "text.hpp"
#include "units.hpp"

namespace bench {
namespace {

constexpr std::string_view test_suffix = "_perf";

// With nccl-tests' defaults.
struct TestLine {
  std::string test, smallest = "32M", largest = "32M", step = "1M";
  size_t factor = 1;
  int gpus = 1, threads = 1, iterations = 20, aggregated = 1, checks = 1, blocking = 0,
      graph_launches = 0;
  std::string type = "float", op = "sum", root = "0", format;
  std::optional<std::string> timeout;
};

void declare_test(CLI::App& app, TestLine& line, Options& options) {
  const auto from = [](int least) { return CLI::Range(least, 30'000).description(""); };
  app.add_option("test", line.test, "Such as all_reduce_perf");
  app.add_option("-b,--minbytes", line.smallest,
                 "The first size, of all ranks' blocks together (32M)");
  app.add_option("-e,--maxbytes", line.largest, "The last (32M)");
  app.add_option("-i,--stepbytes", line.step, "From one to the next (1M)");
  app.add_option("-f,--stepfactor", line.factor, "Or a factor")->check(from(1));
  app.add_option("-g,--ngpus", line.gpus, "Must be 1: start a rank for each GPU");
  app.add_option("-t,--nthreads", line.threads, "Must be 1");
  app.add_option("-n,--iters", line.iterations, "Calls in a batch (20)")
      ->check(CLI::Range(1, 1'000'000).description(""));
  app.add_option("-m,--agg_iters", line.aggregated, "Multiplies that (1)")
      ->check(CLI::Range(1, 1000).description(""));
  app.add_option("-w,--warmup_iters", options.warmup, "Untimed calls at each size (5)")
      ->check(CLI::Range(0, 1'000'000).description(""));
  app.add_option("-N,--run_cycles", options.batches, "Batches to take the median of (7)")
      ->check(from(1));
  app.add_option("-c,--check", line.checks, "0 does not check the results");
  app.add_option("-o,--op", line.op, "Operator, or all (sum)");
  app.add_option("-d,--datatype", line.type, "Element type, or all (float)");
  app.add_option("-r,--root", line.root, "A rank, or all for each in turn (0)");
  app.add_option("-z,--blocking", line.blocking, "1 waits for each call, instead of queueing them");
  app.add_option("-G,--cudagraph", line.graph_launches, "Above 0, captures each batch in a graph");
  app.add_option("-T,--timeout", line.timeout, "Sets FERRY_TIMEOUT");
  for (const char* name : {"-a,--average", "-p,--parallel_init", "-y,--stream_null",
                           "-C,--report_cputime", "-R,--local_register"})
    app.add_option(name, "Has no effect")->type_name("INT");
  app.add_option("--format", line.format, "In place of nccl-tests' table")
      ->transform(CLI::IsMember({"table", "csv", "json"}, CLI::ignore_case));
  app.add_flag_callback(
         "--vs-nccl", [&] { options.rival = Rival::nccl; }, "Alternate with NCCL")
      ->excludes(app.add_flag_callback(
          "--vs-mpi", [&] { options.rival = Rival::mpi; }, "Alternate with MPI"));
}

std::vector<size_t> sizes_of(const TestLine& line) {
  constexpr size_t most_sizes = 10'000;
  const size_t smallest = parse_size("-b", line.smallest);
  const size_t largest = parse_size("-e", line.largest);
  const size_t step = parse_size("-i", line.step);
  if (smallest > largest)
    throw UsageError("-b " + line.smallest + " is larger than -e " + line.largest);
  std::vector<size_t> sizes;
  for (size_t size = smallest; size <= largest;
       size = line.factor > 1 ? std::max<size_t>(size * line.factor, 1) : size + step) {
    if (sizes.size() == most_sizes)
      throw UsageError(format("-i gives over %zu sizes; raise it, or pass -f 2", most_sizes));
    sizes.push_back(size);
  }
  return sizes;
}

void read_test(const TestLine& line, Options& options) {
  std::string name = line.test.substr(line.test.rfind('/') + 1);
  if (name.ends_with(test_suffix)) name.resize(name.size() - test_suffix.size());
  if (benchmark_named(name) == nullptr)
    throw UsageError("Ferry has no " + line.test +
                     "; there are all_reduce, all_gather, reduce_scatter, broadcast, "
                     "reduce, alltoall, scatter, gather and sendrecv, each with _perf");
  if (line.gpus != 1 || line.threads != 1)
    throw UsageError(
        format("a rank drives one GPU: pass -g 1 -t 1, and start %lld ranks on each node",
               static_cast<long long>(line.gpus) * line.threads));
  options.benchmarks = {name};
  options.sizes = sizes_of(line);
  options.iterations = line.iterations * line.aggregated;
  options.check = line.checks != 0;
  options.types = find_types("-d", line.type,
                             {"int8", "uint8", "int32", "uint32", "int64", "uint64", "half",
                              "float", "double", "bfloat16"});
  for (const std::string& op : simplified(line.op) == "all"
                                   ? std::vector<std::string>{"sum", "prod", "max", "min", "avg"}
                                   : std::vector{line.op})
    options.operators.push_back(&find_operator("-o", op));
  if (int root = 0; CLI::detail::lexical_cast(line.root, root) && root >= 0) {
    options.root = root;
  } else if (simplified(line.root) != "all" && root != -1) {
    throw UsageError("-r: '" + line.root + "' is neither a rank nor all");
  }
  const bool blocks = line.blocking != 0 && options.rival != Rival::nccl;
  options.launch = line.graph_launches > 0 ? Launch::captured
                   : blocks                ? Launch::blocking
                                           : Launch::queued;
  if (!line.format.empty())
    options.format = line.format == "csv"    ? Format::csv
                     : line.format == "json" ? Format::json
                                             : Format::table;
  if (line.timeout && *line.timeout != "0") setenv("FERRY_TIMEOUT", line.timeout->c_str(), 1);
}

}  // namespace

bool is_nccl_test(const char* word) { return std::string_view(word).ends_with(test_suffix); }

Options parse_nccl_test(int argc, char** argv) {
  Options options;
  options.sides = {Memory::device, Memory::device};
  options.sizes_count_all_blocks = options.reuse = true;
  options.warmup = 5;
  options.format = Format::nccl_tests;
  TestLine line;
  CLI::App app("Measures Ferry as nccl-tests measure NCCL. See ferry-bench(1).", "ferry-bench");
  app.get_formatter()->column_width(36);
  declare_test(app, line, options);
  try {
    app.parse(argc, argv);
    read_test(line, options);
  } catch (const CLI::CallForHelp&) {
    options.reply = app.help();
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  options.may_lack_device = options.rival != Rival::nccl;
  return options;
}

}  // namespace bench
