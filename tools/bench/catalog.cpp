#include "catalog.hpp"

#include <algorithm>
#include <climits>

#include "errors.hpp"
#include "nccl.hpp"
#include "reducer.hpp"
#include "text.hpp"

namespace bench {
namespace {

auto collective(Collective which, Blocks blocks = Blocks::even) {
  return [=](const Case& c) { return make_collective(c, which, blocks); };
}

auto reducer_step(Gradients gradients) {
  return [=](const Case& c) { return make_reducer_step(c, gradients); };
}

const std::vector<Benchmark>& catalog() {
  static const std::vector<Benchmark> benchmarks = {
      {"latency", needs_two_ranks | is_in_nccl, make_ping_pong, {"pingpong"}},
      {"bw", needs_two_ranks | is_in_nccl, make_one_way_stream, {"bandwidth"}},
      {"bibw", needs_two_ranks | is_in_nccl, make_two_way_stream},
      {"mbw_mr", needs_pairs | is_in_nccl, make_one_way_stream},
      {"halo", is_in_nccl, make_halo, {"batch", "batchisendirecv"}},
      {"faces", 0, make_faces, {"stridedhalo"}},
      {"barrier", has_no_size, collective(Collective::barrier)},
      {"broadcast", is_in_nccl, collective(Collective::broadcast), {"bcast"}},
      {"scatter", 0, collective(Collective::scatter)},
      {"scatterv", has_offsets, collective(Collective::scatter, Blocks::uneven)},
      {"gather", 0, collective(Collective::gather)},
      {"gatherv", has_offsets, collective(Collective::gather, Blocks::uneven)},
      {"all_gather", is_in_nccl, collective(Collective::all_gather)},
      {"all_gatherv", has_offsets, collective(Collective::all_gather, Blocks::uneven)},
      {"all_to_all", is_in_nccl, collective(Collective::all_to_all)},
      {"all_to_allv", has_offsets, collective(Collective::all_to_all, Blocks::uneven)},
      {"reduce", reduces | is_in_nccl, collective(Collective::reduce)},
      {"all_reduce", reduces | is_in_nccl, collective(Collective::all_reduce)},
      {"reduce_scatter",
       reduces | is_in_nccl,
       collective(Collective::reduce_scatter),
       {"reducescatterblock"}},
      {"reduce_scatterv", reduces | has_offsets,
       collective(Collective::reduce_scatter, Blocks::uneven)},
      {"scan", reduces, collective(Collective::scan)},
      {"exscan", reduces, collective(Collective::exscan)},
      {"coalesced", reduces | is_training, make_coalesced, {"allreducecoalesced"}},
      {"reducer", reduces | is_training | is_resnet50, reducer_step(Gradients::apart)},
      {"reducer_views", reduces | is_training | is_resnet50, reducer_step(Gradients::views)},
      {"device_copy", is_device_reference, make_device_copy},
  };
  return benchmarks;
}

const Benchmark& find_benchmark(const std::string& name) {
  if (const Benchmark* found = benchmark_named(name)) return *found;
  throw UsageError("no benchmark is called '" + name + "'; there are " + benchmark_names());
}

// Sizes are rounded down to whole elements; one too small for a single element is left out.
std::vector<size_t> element_counts(const std::vector<size_t>& sizes, const Type& type) {
  std::vector<size_t> counts;
  for (const size_t size : sizes) {
    const size_t count = size / ferry_dtype_size(type.ferry);
    const bool repeated = std::find(counts.begin(), counts.end(), count) != counts.end();
    if (!repeated && (count > 0 || size == 0)) counts.push_back(count);
  }
  return counts;
}

Series make_series(const Benchmark& benchmark, const Options& options) {
  const Type& type =
      options.type ? *options.type : find_type(benchmark.is(reduces) ? "float32" : "byte");
  Series series{benchmark, type, benchmark.is(reduces) ? options.op : nullptr, {0}, options.rival};
  if (!benchmark.is(has_no_size)) series.counts = element_counts(options.sizes, type);
  if (benchmark.is(is_resnet50)) series.counts = {resnet50_count()};
  if (benchmark.is(is_device_reference)) series.rival = Rival::none;
  return series;
}

// The obstacles are empty where there is none, and the same on every rank.
std::string job_obstacle(const Benchmark& benchmark, const Job& job, const Options& options) {
  const int ranks = job.ranks();
  if (benchmark.is(needs_two_ranks) && ranks != 2) {
    return format("needs exactly 2 ranks (mpiexec -n 2), and this job has %d", ranks);
  }
  if (benchmark.is(needs_pairs) && ranks % 2 != 0) {
    return format("needs an even number of ranks, and this job has %d", ranks);
  }
  const bool has_device = options.memory_of(0, ranks) == Memory::device ||
                          options.memory_of(ranks - 1, ranks) == Memory::device;
  if (benchmark.is(is_training) && has_device) return "needs host buffers";
  if (benchmark.is(is_device_reference) && options.launch != Launch::blocking)
    return "does not go with --stream";
  const bool sums_floats =
      options.op->ferry == FERRY_SUM && (!options.type || options.type->ferry == FERRY_FLOAT32);
  if (benchmark.is(is_resnet50) && !sums_floats) return "takes no other --dtype or --op";
  return benchmark.is(is_device_reference) && !has_device ? "needs -d cuda" : "";
}

std::string ferry_obstacle(const Series& series, const Job& job) {
  if (series.counts.empty()) return format("needs a size of at least one %s", series.type.name);
  if (!series.op) return {};
  const ferry_status status = ferry_all_reduce(job.comm(), nullptr, nullptr, 0, series.type.ferry,
                                               series.op->ferry, nullptr);
  if (status != FERRY_ERR_INVALID) require(status);
  if (status == FERRY_OK) return {};
  return format("cannot apply --op %s to --dtype %s", series.op->name, series.type.name);
}

std::string mpi_obstacle(const Series& series, const Job& job) {
  if (series.rival != Rival::mpi) return {};
  const char* lacking = nullptr;
  if (series.op && series.op->mpi == MPI_OP_NULL) lacking = series.op->name;
  if (series.type.mpi == MPI_DATATYPE_NULL) lacking = series.type.name;
  if (lacking) return format("cannot be compared with MPI, which has no %s", lacking);

  const size_t blocks = series.benchmark.is(has_offsets) ? static_cast<size_t>(job.ranks()) : 1;
  const size_t largest = *std::max_element(series.counts.begin(), series.counts.end());
  if (largest <= INT_MAX / blocks) return {};
  return "cannot be compared with MPI at this size: its counts and offsets stop at 2^31 - 1";
}

std::string nccl_obstacle(const Series& series, const Job& job) {
  if (series.rival != Rival::nccl) return {};
  if (!series.benchmark.is(is_in_nccl))
    return "cannot be compared with NCCL, which has no such call";
  if (job.ranks() == 1) return "needs 2 ranks or more to be compared with NCCL";
  if (series.op == nullptr || Nccl::reduction(series.type, *series.op)) return {};
  return format("cannot be compared with NCCL, which has no %s of %s", series.op->name,
                series.type.name);
}

std::string obstacle(const Series& series, const Job& job, const Options& options) {
  std::string found = job_obstacle(series.benchmark, job, options);
  if (found.empty()) found = ferry_obstacle(series, job);
  if (found.empty()) found = mpi_obstacle(series, job);
  if (found.empty()) found = nccl_obstacle(series, job);
  return found.empty() ? found : series.benchmark.name + (' ' + found);
}

}  // namespace

const Benchmark* benchmark_named(const std::string& name) {
  std::string simple = simplified(name);
  for (const std::string_view prefix : {"osu", "mpi", "ferry"}) {
    if (simple.starts_with(prefix)) simple.erase(0, prefix.size());
  }
  for (const Benchmark& benchmark : catalog()) {
    const auto& aliases = benchmark.aliases;
    if (simple == simplified(benchmark.name)) return &benchmark;
    if (std::count(aliases.begin(), aliases.end(), simple)) return &benchmark;
  }
  return nullptr;
}

std::vector<std::string> benchmark_list() {
  std::vector<std::string> names;
  for (const Benchmark& benchmark : catalog()) names.emplace_back(benchmark.name);
  return names;
}

std::string benchmark_names() { return join(benchmark_list(), ", ") + ", all"; }

std::vector<Series> select_series(const Job& job, const Options& options) {
  std::vector<Series> selected;
  const auto select = [&](const Benchmark& benchmark, bool named) {
    const auto same = [&](const Series& other) { return &other.benchmark == &benchmark; };
    if (std::any_of(selected.begin(), selected.end(), same)) return;
    Series series = make_series(benchmark, options);
    const std::string problem = obstacle(series, job, options);
    if (problem.empty()) return selected.push_back(std::move(series));
    if (named) throw UsageError(problem);
    if (job.leads()) print_note("skipped: " + problem);
  };
  for (const std::string& name : options.benchmarks) {
    if (simplified(name) != "all") {
      select(find_benchmark(name), true);
      continue;
    }
    for (const Benchmark& benchmark : catalog()) {
      if (benchmark.is(is_training)) continue;
      if (options.uses(Memory::device) || !benchmark.is(is_device_reference))
        select(benchmark, false);
    }
  }
  if (selected.empty()) throw UsageError("every benchmark was skipped");
  return selected;
}

}  // namespace bench
