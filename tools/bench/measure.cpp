#include "measure.hpp"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "paths.hpp"
#include "pattern.hpp"
#include "text.hpp"

namespace bench {
namespace {

constexpr double batch_seconds = 0.004;
constexpr double longest = std::numeric_limits<double>::max();
constexpr unsigned char poison = 0xa5;

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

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
  for (const Piece& piece : shape.output) {
    // A reduction of no ranks, exscan's first, is undefined in MPI.
    std::vector<std::byte> expected(piece.ranks > 0 ? c.bytes_of(piece.count) : 0);
    if (!expected.empty()) pattern.generate(piece, expected.data());
    if (std::string wrong = compare_bytes(expected, output, offset); !wrong.empty()) return wrong;
    offset += c.bytes_of(piece.count);
  }
  return {};
}

}  // namespace

Meter::Meter(const Job& job, const Options& options, const Series& series, const Device* device,
             bool mpi_is_staged)
    : job_(job), options_(options), series_(series), mpi_is_staged_(mpi_is_staged) {
  size_t input = 0, output = 0;
  for (const size_t count : series.counts) {
    const Case c = case_of(count);
    const auto workload = series.benchmark.make(c);
    for (const int root : {job.rank(), (job.rank() + 1) % job.ranks()}) {
      const Shape shape = workload->shape(root);
      input = std::max(input, c.bytes_of(shape.input_count));
      output = std::max(output, c.bytes_of(shape.output_count()));
    }
  }
  job.attempt([&] {
    buffers_ = {Buffer(input, device, mpi_is_staged), Buffer(output, device, mpi_is_staged)};
  });
}

Result Meter::measure(size_t count) const {
  const Case c = case_of(count);
  const auto workload = series_.benchmark.make(c);
  const Accounting accounting = workload->accounting();
  Result result = time(*workload);
  result.series = &series_;
  result.bytes = c.bytes();
  result.algorithm_bandwidth = accounting.volume * static_cast<double>(c.bytes()) / result.seconds;
  result.bus_bandwidth = accounting.bus * result.algorithm_bandwidth;
  if (accounting.messages > 0) result.message_rate = accounting.messages / result.seconds;
  // After the timing, so that it checks whichever way of copying the library has settled on.
  if (options_.check) result.wrong = check(c, *workload);
  return result;
}

Case Meter::case_of(size_t count) const {
  return {job_, options_, series_.type, series_.op, count};
}

Operands Meter::operands(Library library, bool rewrite) const {
  return {buffers_, rewrite, library == Library::mpi && mpi_is_staged_};
}

// Each library fences its own batches. Where ranks outnumber cores, a rank that spins in one
// library would otherwise take time slices from ranks that are being timed in the other.
void Meter::synchronize(Library library) const {
  if (library == Library::ferry) return require(ferry_barrier(job_.comm(), nullptr));
  MPI_Barrier(MPI_COMM_WORLD);
}

Meter::Batch Meter::time_batch(Workload& workload, Library library, int calls) const {
  using Clock = std::chrono::steady_clock;
  const Operands view = operands(library, !options_.reuse);
  // The first barrier wakes the ranks that slept; the second starts them together.
  synchronize(library);
  synchronize(library);
  const Traffic before = Traffic::now();
  const auto start = Clock::now();
  workload.run(library, view, calls, 0);
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  const uint64_t paths = Traffic::now().paths_since(before);
  synchronize(library);
  const double seconds = elapsed.count() / calls;
  return {seconds, job_.maximum(seconds), paths};
}

// Also warms up. Stops after two long batches in a row, since one may have been interrupted, and
// grows slowly, since a library that spins can be quick until it first loses a time slice.
int Meter::choose_calls(Workload& workload, Library library) const {
  constexpr int most_rounds = 16;
  constexpr double most_growth = 8, most_calls = 1e7;
  const int cycle = calls_in_cycle(workload, job_.ranks());
  if (options_.warmup > 0) time_batch(workload, library, options_.warmup);
  if (options_.iterations) {
    time_batch(workload, library, cycle);
    return *options_.iterations;
  }
  int calls = cycle;
  double previous = longest;  // per call, if the previous batch was long
  for (int round = 0; round < most_rounds; ++round) {
    const double seconds = time_batch(workload, library, calls).slowest_seconds;
    const bool is_long = seconds * calls > batch_seconds / 2;
    const double wanted =
        std::min({batch_seconds / std::min(seconds, previous), most_growth * calls, most_calls});
    const int next = cycle * static_cast<int>(std::ceil(wanted / cycle));
    if (is_long && previous != longest) return next;
    previous = is_long ? seconds : longest;
    calls = next;
  }
  return calls;
}

Result Meter::time(Workload& workload) const {
  const Accounting accounting = workload.accounting();
  const bool compares = series_.libraries.back() == Library::mpi;
  const int mpi_calls = compares ? choose_calls(workload, Library::mpi) : 0;
  const int ferry_calls = choose_calls(workload, Library::ferry);

  std::vector<double> ferry, mpi, ratios;
  double own_fastest = longest;
  uint64_t paths = 0;
  for (int i = 0; i < options_.batches; ++i) {
    const Batch batch = time_batch(workload, Library::ferry, ferry_calls);
    ferry.push_back(batch.slowest_seconds / accounting.steps);
    if (!accounting.idle) own_fastest = std::min(own_fastest, batch.own_seconds / accounting.steps);
    paths |= batch.paths;
    if (!compares) continue;
    mpi.push_back(time_batch(workload, Library::mpi, mpi_calls).slowest_seconds / accounting.steps);
    ratios.push_back(mpi.back() / ferry.back());
  }

  Result result;
  result.iterations = ferry_calls;
  result.seconds = median(ferry);
  result.min_seconds = -job_.maximum(-own_fastest);
  result.max_seconds = *std::max_element(ferry.begin(), ferry.end());
  result.transport = series_.benchmark.is(is_device_reference)
                         ? "cuda-copy"
                         : describe_paths(job_.bitwise_or(paths));
  if (compares) result.comparison = Comparison{median(mpi), median(ratios)};
  return result;
}

// MPI is checked too: a ratio means nothing unless both did the same work.
std::string Meter::check(const Case& c, Workload& workload) const {
  const int rounds = workload.accounting().rooted ? 2 : 1;
  for (const Library library : series_.libraries) {
    for (int round = 0; round < rounds; ++round) {
      const Remark wrong = job_.first_text(check_call(c, workload, library, round));
      if (wrong.text.empty()) continue;
      return (library == Library::ferry ? "Ferry, " : "MPI, ") + wrong.with_rank();
    }
  }
  return {};
}

std::string Meter::check_call(const Case& c, Workload& workload, Library library, int round) const {
  const int root = round == 0 ? 0 : job_.ranks() - 1;
  const Shape shape = workload.shape(root);
  const Pattern pattern(c, 2 * round + (library == Library::mpi));

  std::vector<std::byte> input(c.bytes_of(shape.input_count));
  pattern.generate({shape.input_count, 0, job_.rank()}, input.data());
  buffers_.input.write(input);
  std::vector<std::byte> bytes(c.bytes_of(shape.output_count()));
  buffers_.output.fill(poison, bytes.size());

  workload.run(library, operands(library, false), 1, root);
  buffers_.output.read(bytes);
  synchronize(library);
  if (shape.patches.empty()) return first_difference(c, shape, pattern, bytes);

  for (const Patch& patch : shape.patches) {
    pattern.generate(patch.piece, &input[c.bytes_of(patch.offset)]);
  }
  bytes.resize(input.size());
  buffers_.input.read(bytes);
  return compare_bytes(input, bytes, 0);
}

}  // namespace bench
