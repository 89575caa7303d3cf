#include "trial.hpp"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "paths.hpp"
#include "pattern.hpp"
#include "queue.hpp"
#include "text.hpp"

namespace bench {
namespace {

constexpr unsigned char poison = 0xa5;

// On a few ranks, each is the root equally often in a batch.
int calls_in_cycle(const Workload& workload, int ranks) {
  constexpr int longest_cycle = 8;
  return workload.accounting().rooted ? std::min(ranks, longest_cycle) : 1;
}

// `expected` is that of the buffer's bytes from `offset` on.
std::string compare_bytes(const std::vector<std::byte>& expected,
                          const std::vector<std::byte>& buffer, size_t offset) {
  const std::byte* actual = buffer.data() + offset;
  if (expected.empty() || std::memcmp(expected.data(), actual, expected.size()) == 0) return {};
  const auto [want, got] = std::mismatch(expected.begin(), expected.end(), actual);
  return format("byte %td of the output is 0x%02x, not 0x%02x", got - buffer.data(),
                std::to_integer<unsigned>(*got), std::to_integer<unsigned>(*want));
}

std::string first_difference(const Case& c, const Shape& shape, const Pattern& pattern,
                             const std::vector<std::byte>& output) {
  size_t offset = 0;
  for (const PatternRange& piece : shape.output) {
    // A reduction of no ranks, exscan's first, is undefined in MPI.
    std::vector<std::byte> expected(piece.ranks > 0 ? c.bytes_of(piece.count) : 0);
    if (!expected.empty()) pattern.generate(piece, expected.data());
    if (std::string wrong = compare_bytes(expected, output, offset); !wrong.empty()) return wrong;
    offset += c.bytes_of(piece.count);
  }
  return {};
}

}  // namespace

Buffers make_buffers(const Job& job, const Options& options, std::span<const Series> selection,
                     const Source& source) {
  size_t input = 0, output = 0;
  for (const Series& series : selection) {
    for (const size_t count : series.counts) {
      const Case c{job, options, series.type, series.op, count};
      const auto workload = series.benchmark.make(c);
      for (const int root : {job.rank(), (job.rank() + 1) % job.ranks()}) {
        const Shape shape = workload->shape(root);
        input = std::max(input, c.bytes_of(shape.input_count));
        output = std::max(output, c.bytes_of(shape.output_count()));
      }
    }
  }
  Buffers buffers;
  job.attempt([&] { buffers = {Buffer(input, source), Buffer(output, source)}; });
  return buffers;
}

// Each library fences its own batches. Where ranks outnumber cores, a rank that spins in one
// library would otherwise take time slices from ranks that are being timed in the other.
void Trial::synchronize() const {
  if (library_ != Library::mpi) return require(ferry_barrier(case_.job.world(), nullptr));
  MPI_Barrier(MPI_COMM_WORLD);
}

Trial::Batch Trial::time_batch(int calls) const {
  using Clock = std::chrono::steady_clock;
  const Operands view = timed_operands();
  const Traffic before = Traffic::now();
  const std::function<void()> work = prepare(view, calls, 0);
  // The first barrier wakes the ranks that slept; the second starts them together.
  synchronize();
  synchronize();
  const Traffic at_start = Traffic::now();
  const auto start = Clock::now();
  work();
  const std::chrono::duration<double> on_host = Clock::now() - start;
  if (queue() != nullptr) queue()->finish();
  const std::chrono::duration<double> elapsed = queue() != nullptr ? Clock::now() - start : on_host;
  // A replay is not counted, but its capture is.
  const uint64_t paths =
      Traffic::now().paths_since(case_.options.launch == Launch::captured ? before : at_start);
  synchronize();
  const double seconds = elapsed.count() / calls;
  return {seconds, case_.job.maximum(seconds), on_host.count() / calls, paths};
}

Overlap Trial::time_overlap(int calls, double seconds) const {
  Computation computation{seconds};
  std::vector<double> overall, computing;
  workload_->overlap_with(&computation);
  for (int batch = 0; batch < case_.options.batches; ++batch) {
    overall.push_back(time_batch(calls).slowest_seconds);
    computing.push_back(case_.job.maximum(std::exchange(computation.seconds_spent, 0) / calls));
  }
  workload_->overlap_with(nullptr);
  const double exposed = median(overall) - median(computing);
  return {median(overall), median(computing), 100 * std::clamp(1 - exposed / seconds, 0.0, 1.0)};
}

std::map<int, double> Trial::time_tail(int calls) const {
  using Clock = std::chrono::steady_clock;
  const Operands view = timed_operands();
  std::vector<double> times(static_cast<size_t>(calls));
  synchronize();
  for (int call = 0; call < calls; ++call) {
    const auto start = Clock::now();
    workload_->run(library_, view, 1, call % case_.job.ranks());
    times[static_cast<size_t>(call)] = std::chrono::duration<double>(Clock::now() - start).count();
  }
  synchronize();
  std::sort(times.begin(), times.end());
  std::map<int, double> tail;
  for (const int percentile : case_.options.percentiles) {
    const double own = times[(times.size() * static_cast<size_t>(percentile) + 99) / 100 - 1];
    tail[percentile] = case_.job.maximum(own / accounting().steps);
  }
  return tail;
}

std::function<void()> Trial::prepare(const Operands& view, int calls, int first_root) const {
  const auto work = [=, this] { workload_->run(library_, view, calls, first_root); };
  return queue() != nullptr ? queue()->prepare(work) : work;
}

// Stops after two long batches in a row, since one may have been interrupted, and grows slowly,
// since a library that spins can be quick until it first loses a time slice.
int Trial::choose_calls() const {
  constexpr int most_rounds = 16;
  constexpr double most_growth = 8;
  const double most_calls = queue() != nullptr ? 1e3 : 1e7;
  const Options& options = case_.options;
  const int cycle = calls_in_cycle(*workload_, case_.job.ranks());
  if (options.warmup > 0) time_batch(options.warmup);
  if (options.iterations) {
    time_batch(cycle);
    return *options.iterations;
  }
  int calls = cycle;
  double previous = HUGE_VAL;  // per call, if the previous batch was long
  for (int round = 0; round < most_rounds; ++round) {
    const double seconds = time_batch(calls).slowest_seconds;
    const bool is_long = seconds * calls > options.batch_seconds / 2;
    const double wanted = std::min(
        {options.batch_seconds / std::min(seconds, previous), most_growth * calls, most_calls});
    const int next = cycle * static_cast<int>(std::ceil(wanted / cycle));
    if (is_long && previous != HUGE_VAL) return next;
    previous = is_long ? seconds : HUGE_VAL;
    calls = next;
  }
  return calls;
}

std::string Trial::check() const {
  const int rounds = accounting().rooted ? 2 : 1;
  for (int round = 0; round < rounds; ++round) {
    const Remark wrong = case_.job.first_text(check_call(round));
    if (!wrong.text.empty()) return wrong.with_rank();
  }
  return {};
}

std::string Trial::check_call(int round) const {
  const Case& c = case_;
  const int root = c.options.root.value_or(round == 0 ? 0 : c.job.ranks() - 1);
  const Shape shape = workload_->shape(root);
  const Pattern pattern(c, 2 * round + (library_ != Library::ferry));
  const std::function<void()> work = prepare(operands({}), 1, root);

  std::vector<std::byte> input(c.bytes_of(shape.input_count));
  pattern.generate({shape.input_count, 0, c.job.rank()}, input.data());
  buffers_.input.write(input);
  std::vector<std::byte> bytes(c.bytes_of(shape.output_count()));
  buffers_.output.fill(poison, bytes.size());

  work();
  if (queue() != nullptr) queue()->finish();
  buffers_.output.read(bytes);
  synchronize();
  if (shape.patches.empty()) return first_difference(c, shape, pattern, bytes);

  for (const Patch& patch : shape.patches) {
    pattern.generate(patch.piece, &input[c.bytes_of(patch.offset)]);
  }
  bytes.resize(input.size());
  buffers_.input.read(bytes);
  return compare_bytes(input, bytes, 0);
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace bench
