#include "catalog.hpp"

#include <algorithm>
#include <climits>

#include "errors.hpp"
#include "nccl.hpp"
#include "reducer.hpp"
#include "text.hpp"

namespace bench {
namespace {

// Each has a non-blocking form too, whose names have an i before them.
struct CollectiveEntry {
  const char* non_blocking_name;
  unsigned traits;
  Collective which;
  Blocks blocks = Blocks::even;
  const char* alias = nullptr;
};

constexpr std::array<CollectiveEntry, 16> collective_entries = {{
    {"ibarrier", has_no_size, Collective::barrier},
    {"ibroadcast", is_in_nccl, Collective::broadcast, Blocks::even, "ibcast"},
    {"iscatter", has_blocks, Collective::scatter},
    {"iscatterv", has_offsets | has_pair_counts, Collective::scatter, Blocks::uneven},
    {"igather", has_blocks, Collective::gather},
    {"igatherv", has_offsets | has_pair_counts, Collective::gather, Blocks::uneven},
    {"iall_gather", has_blocks | is_in_nccl, Collective::all_gather},
    {"iall_gatherv", has_offsets, Collective::all_gather, Blocks::uneven},
    {"iall_to_all", has_blocks | is_in_nccl, Collective::all_to_all},
    {"iall_to_allv", has_offsets | has_pair_counts, Collective::all_to_all, Blocks::uneven},
    {"ireduce", reduces | is_in_nccl, Collective::reduce},
    {"iall_reduce", reduces | is_in_nccl, Collective::all_reduce},
    {"ireduce_scatter", reduces | has_blocks | is_in_nccl, Collective::reduce_scatter, Blocks::even,
     "ireducescatterblock"},
    {"ireduce_scatterv", reduces | has_offsets, Collective::reduce_scatter, Blocks::uneven},
    {"iscan", reduces, Collective::scan},
    {"iexscan", reduces, Collective::exscan},
}};

void add_collectives(std::vector<Benchmark>& benchmarks, Waiting waiting) {
  const bool blocks = waiting == Waiting::in_the_call;
  for (const CollectiveEntry& entry : collective_entries) {
    benchmarks.push_back(
        {entry.non_blocking_name + (blocks ? 1 : 0),
         entry.traits | (blocks ? 0U : is_non_blocking | is_left_out_of_all),
         [=](const Case& c) { return make_collective(c, entry.which, entry.blocks, waiting); }});
    if (entry.alias != nullptr) benchmarks.back().aliases = {entry.alias + (blocks ? 1 : 0)};
  }
}

auto reducer_step(Gradients gradients) {
  return [=](const Case& c) { return make_reducer_step(c, gradients); };
}

std::vector<Benchmark> make_catalog() {
  constexpr unsigned training = reduces | is_training | is_left_out_of_all;
  std::vector<Benchmark> benchmarks = {
      {"latency", needs_two_ranks | is_in_nccl, make_ping_pong, {"pingpong"}},
      {"multi_lat", needs_pairs | is_in_nccl | is_left_out_of_all, make_ping_pong},
      {"bw", needs_two_ranks | is_in_nccl, make_one_way_stream, {"bandwidth"}},
      {"bibw", needs_two_ranks | is_in_nccl, make_two_way_stream},
      {"mbw_mr", needs_pairs | is_in_nccl, make_one_way_stream},
      {"sendrecv", is_in_nccl | is_left_out_of_all, make_ring_shift},
      {"halo", is_in_nccl, make_halo, {"batch", "batchisendirecv"}},
      {"faces", 0, make_faces, {"stridedhalo"}},
  };
  add_collectives(benchmarks, Waiting::in_the_call);
  benchmarks.insert(benchmarks.end(),
                    {{"coalesced", training, make_coalesced, {"allreducecoalesced"}},
                     {"reducer", training | is_resnet50, reducer_step(Gradients::apart)},
                     {"reducer_views", training | is_resnet50, reducer_step(Gradients::views)},
                     {"device_copy", is_device_reference, make_device_copy}});
  add_collectives(benchmarks, Waiting::for_a_request);
  return benchmarks;
}

const std::vector<Benchmark>& catalog() {
  static const std::vector<Benchmark> benchmarks = make_catalog();
  return benchmarks;
}

const Benchmark& find_benchmark(const std::string& name) {
  if (const Benchmark* found = benchmark_named(name)) return *found;
  throw UsageError("no benchmark is called '" + name + "'; there are " + benchmark_names());
}

// Sizes are rounded down to whole elements; one too small for a single element is left out.
std::vector<size_t> element_counts(const std::vector<size_t>& sizes, size_t bytes_each) {
  std::vector<size_t> counts;
  for (const size_t size : sizes) {
    const size_t count = size / bytes_each;
    const bool repeated = std::find(counts.begin(), counts.end(), count) != counts.end();
    if (!repeated && (count > 0 || size == 0)) counts.push_back(count);
  }
  return counts;
}

// Collective.
void keep_within_memory_limit(Series& series, const Job& job, const Options& options) {
  const size_t dropped = std::erase_if(series.counts, [&](size_t count) {
    const Case c{job, options, series.type, series.op, count};
    const Shape shape = series.benchmark.make(c)->shape(job.rank());
    const size_t bytes = c.bytes_of(std::max(shape.input_count, shape.output_count()));
    return job.bitwise_or(bytes > *options.memory_limit) != 0;
  });
  if (dropped > 0 && !series.counts.empty() && job.leads())
    print_note(format("-M leaves out %zu of the sizes of %s", dropped, series.benchmark.name));
}

Series make_series(const Benchmark& benchmark, const Type* named_type, const Operator* op,
                   const Job& job, const Options& options) {
  const Type& type =
      named_type ? *named_type : find_type("", benchmark.is(reduces) ? "float32" : "byte");
  Series series{benchmark, type, benchmark.is(reduces) ? op : nullptr, {0}, options.rival};
  const int blocks = options.sizes_count_all_blocks && benchmark.is(has_blocks) ? job.ranks() : 1;
  if (!benchmark.is(has_no_size))
    series.counts =
        element_counts(options.sizes, ferry_dtype_size(type.ferry) * static_cast<size_t>(blocks));
  if (benchmark.is(is_resnet50)) series.counts = {resnet50_count()};
  if (benchmark.is(is_device_reference)) series.rival = Rival::none;
  return series;
}

// The obstacles are empty where there is none, and the same on every rank.
std::string job_obstacle(const Series& series, const Job& job, const Options& options) {
  const Benchmark& benchmark = series.benchmark;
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
  if (options.root >= ranks)
    return format("has no root %d in a job of %d ranks", *options.root, ranks);
  if ((benchmark.is(is_device_reference) || benchmark.is(is_non_blocking)) &&
      options.launch != Launch::blocking)
    return "does not go with --stream";
  const bool sums_floats =
      series.op != nullptr && series.op->ferry == FERRY_SUM && series.type.ferry == FERRY_FLOAT32;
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

std::string obstacle(Series& series, const Job& job, const Options& options) {
  std::string found = job_obstacle(series, job, options);
  if (found.empty()) found = ferry_obstacle(series, job);
  if (found.empty()) found = mpi_obstacle(series, job);
  if (found.empty()) found = nccl_obstacle(series, job);
  if (found.empty() && options.memory_limit) {
    keep_within_memory_limit(series, job, options);
    if (series.counts.empty()) found = "needs more memory than -M allows, at every size";
  }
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
  for (const Benchmark& benchmark : catalog()) {
    if (!benchmark.is(is_non_blocking)) names.emplace_back(benchmark.name);
  }
  return names;
}

std::string benchmark_names() { return join(benchmark_list(), ", ") + ", all"; }

std::vector<Series> select_series(const Job& job, const Options& options) {
  std::vector<Series> selected;
  const auto select_one = [&](Series series, bool named) {
    const auto same = [&](const Series& other) {
      return &other.benchmark == &series.benchmark && other.op == series.op &&
             (&other.type == &series.type || series.benchmark.is(has_no_size));
    };
    if (std::any_of(selected.begin(), selected.end(), same)) return;
    const std::string problem = obstacle(series, job, options);
    if (problem.empty()) return selected.push_back(std::move(series));
    if (named && options.types.size() * options.operators.size() == 1) throw UsageError(problem);
    if (job.leads()) print_note("skipped: " + problem);
  };
  const auto select = [&](const Benchmark& benchmark, bool named) {
    for (const Type* type : options.types) {
      for (const Operator* op : options.operators)
        select_one(make_series(benchmark, type, op, job, options), named);
    }
  };
  for (const std::string& name : options.benchmarks) {
    if (simplified(name) != "all") {
      select(find_benchmark(name), true);
      continue;
    }
    for (const Benchmark& benchmark : catalog()) {
      if (benchmark.is(is_left_out_of_all)) continue;
      if (options.uses(Memory::device) || !benchmark.is(is_device_reference))
        select(benchmark, false);
    }
  }
  if (selected.empty()) throw UsageError("every benchmark was skipped");
  return selected;
}

}  // namespace bench
