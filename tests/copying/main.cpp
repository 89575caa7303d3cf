// usage: mpiexec -bind-to core -n 2 copying-bench [reuse] [read] [alloc]
//
// For each collective and size, lets the default learn for a second and screens every fixed way.
// The three best then meet the default again in alternating batches, since the winner of one noisy
// screening would look better than it is. Prints the default's time over the best one's.
//
// The input is rewritten before each call, unless `reuse` is given. With `read`, the output is
// read.
#include <ferry.h>
#include <ferry/alloc.h>
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "api/entry.hpp"

namespace ferry {
namespace {

constexpr std::array operations = {Operation::broadcast,  Operation::scatter,
                                   Operation::gather,     Operation::all_gather,
                                   Operation::all_to_all, Operation::all_reduce};
constexpr std::array sizes = {4 * KiB, 32 * KiB, 256 * KiB, 2 * MiB, 16 * MiB};

void must(ferry_status status) {
  if (status == FERRY_OK) return;
  std::fprintf(stderr, "%s\n", ferry_last_error());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

struct Cell {
  ferry_comm comm = nullptr;
  int rank = 0;
  int ranks = 0;
  bool reuses = false;
  bool reads = false;
  std::byte* in = nullptr;
  std::byte* out = nullptr;
  Operation operation{};
  size_t bytes = 0;

  // Gives the length of this rank's output.
  size_t call(int number) const {
    const int root = number % ranks;
    const size_t count = bytes / sizeof(float);
    const size_t all = bytes * static_cast<size_t>(ranks);
    const auto rewrite = [&](size_t length) {
      if (!reuses) std::memset(in, number & 15, length);
    };
    switch (operation) {
      case Operation::broadcast:
        rewrite(rank == root ? bytes : 0);
        must(ferry_broadcast(comm, rank == root ? in : out, count, FERRY_FLOAT32, root, nullptr));
        return rank == root ? 0 : bytes;
      case Operation::scatter:
        rewrite(rank == root ? all : 0);
        must(ferry_scatter(comm, in, out, count, FERRY_FLOAT32, root, nullptr));
        return bytes;
      case Operation::gather:
        rewrite(bytes);
        must(ferry_gather(comm, in, out, count, FERRY_FLOAT32, root, nullptr));
        return rank == root ? all : 0;
      case Operation::all_gather:
        rewrite(bytes);
        must(ferry_all_gather(comm, in, out, count, FERRY_FLOAT32, nullptr));
        return all;
      case Operation::all_to_all:
        rewrite(all);
        must(ferry_all_to_all(comm, in, out, count, FERRY_FLOAT32, nullptr));
        return all;
      default:
        rewrite(bytes);
        must(ferry_all_reduce(comm, in, out, count, FERRY_FLOAT32, FERRY_SUM, nullptr));
        return bytes;
    }
  }

  // The slowest rank's seconds a call, after two calls that warm up.
  double batch(std::optional<CopyWay> way, int calls) const {
    {
      const Locked locked(api::library.lock);
      api::library.runtime->engine().messenger().links.shm().tuner().pin(
          way ? PinnedKnobs{*way, UINT8_MAX} : PinnedKnobs());
    }
    double time = 0;
    for (int number = 0; number < 2 + calls; ++number) {
      if (number == 2) time = MPI_Wtime();
      const size_t length = call(number);
      for (size_t at = 0; reads && at < length; at += 64)
        (void)std::byte{static_cast<volatile std::byte*>(out)[at]};
    }
    time = (MPI_Wtime() - time) / calls;
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
  }

  // The default's time over that way's.
  double duel(CopyWay way, int calls, int pairs) const {
    std::vector<double> ratios(static_cast<size_t>(pairs));
    for (double& ratio : ratios) ratio = batch(std::nullopt, calls) / batch(way, calls);
    return median(ratios);
  }
};

std::vector<CopyWay> ways_for(size_t bytes, bool mapped) {
  std::vector<CopyWay> ways;
  for (int bits = 0; bits <= UINT8_MAX; ++bits) {
    const CopyWay way{static_cast<uint8_t>(bits)};
    const auto exists = [&](CopyWay::Knob knob) { return way[knob] < CopyWay::values_of(knob); };
    const bool has_slots = way.route() == CopyRoute::slots;
    const bool differs = (way[CopyWay::slots_knob] == 0 || (has_slots && bytes > 256 * KiB)) &&
                         (has_slots || mapped || way[CopyWay::sender_knob] == 0);
    if (std::ranges::all_of(CopyWay::knobs, exists) && differs &&
        (has_slots || bytes >= smallest_single_copy)) {
      ways.push_back(way);
    }
  }
  return ways;
}

double judge(const Cell& cell, bool mapped) {
  const double time = cell.batch(std::nullopt, 8);
  cell.batch(std::nullopt, static_cast<int>(1 / time));
  const int calls = 2 + static_cast<int>(0.001 / time) * 2;
  std::vector<std::pair<double, CopyWay>> screened;
  for (const CopyWay way : ways_for(cell.bytes, mapped))
    screened.emplace_back(-cell.duel(way, calls, cell.bytes > 2 * MiB ? 1 : 3), way);
  std::ranges::sort(screened, {}, &std::pair<double, CopyWay>::first);
  screened.resize(3);
  for (auto& [ratio, way] : screened) ratio = cell.duel(way, calls, 11);
  const auto [ratio, way] = std::ranges::max(screened, {}, &std::pair<double, CopyWay>::first);
  if (cell.rank == 0) {
    std::printf("%-10s %8zu  %.2f  %s\n", operation_name(cell.operation), cell.bytes, ratio,
                way.text().c_str());
  }
  return ratio;
}

void run(const std::vector<std::string_view>& words) {
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  Cell cell{.reuses = has("reuse"), .reads = has("read")};
  must(ferry_init(&cell.comm));
  MPI_Comm_rank(MPI_COMM_WORLD, &cell.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &cell.ranks);
  const size_t bytes = sizes.back() * static_cast<size_t>(cell.ranks);
  void* memory = nullptr;
  if (has("alloc")) must(ferry_alloc(2 * bytes, &memory));
  if (!has("alloc")) memory = std::aligned_alloc(4 * KiB, 2 * bytes);
  cell.in = static_cast<std::byte*>(std::memset(memory, 0, 2 * bytes));
  cell.out = cell.in + bytes;

  std::vector<double> ratios;
  for (const Operation operation : operations) {
    for (const size_t size : sizes) {
      cell.operation = operation;
      cell.bytes = size;
      ratios.push_back(judge(cell, has("alloc")));
    }
  }
  if (cell.rank == 0) {
    std::printf(
        "Median %.2f, worst %.2f, %zu of %zu cells within 7%%\n", median(ratios),
        std::ranges::max(ratios),
        static_cast<size_t>(std::ranges::count_if(ratios, [](double r) { return r < 1.075; })),
        ratios.size());
  }
  has("alloc") ? must(ferry_free(memory)) : std::free(memory);
  must(ferry_finalize());
}

}  // namespace
}  // namespace ferry

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  ferry::run({argv + 1, argv + argc});
  return MPI_Finalize();
}
