// usage: mpiexec -n 2 transfer-bench [BYTES...]
//
// Times a message between two ranks' device buffers, for each kind of memory, beside three
// references in alternating batches: a copy within the GPU, UCX alone, and staging by hand around
// MPI. Each way's bytes are checked.
#include <ferry.h>

#include <functional>

#include "../ranks/support/buffer.hpp"
#include "raw_ucx.hpp"
#include "support.hpp"

namespace card {
namespace {

using ranks::Buffer;
using ranks::Memory;
using Step = std::function<void(void* data, size_t bytes)>;

constexpr int batches = 5;
constexpr double batch_microseconds = 10'000;

struct Way {
  const char* name;
  Memory memory;
  Step send, receive;
  // The empty answer to a message that goes one way.
  std::function<void()> acknowledge, await_acknowledgement;
};

// Ranks that share a GPU take turns on it, which a ping-pong pays for on every message.
enum class Pattern { one_way, ping_pong };

void require(ferry_status status) {
  if (status != FERRY_OK) throw std::runtime_error(ferry_last_error());
}

Way through_ferry(ferry_comm world, const char* name, Memory memory) {
  const int peer = 1 - ferry_rank(world);
  const Step send = [=](void* data, size_t bytes) {
    require(ferry_send(world, data, bytes, FERRY_BYTE, peer, 0));
  };
  const Step receive = [=](void* data, size_t bytes) {
    require(ferry_recv(world, data, bytes, FERRY_BYTE, peer, 0, nullptr));
  };
  return {name, memory, send, receive, [=] { send(nullptr, 0); }, [=] { receive(nullptr, 0); }};
}

Way through_ucx(RawUcx& ucx) {
  return {"raw UCX",
          Memory::device,
          [&](void* data, size_t bytes) { ucx.send(data, bytes); },
          [&](void* data, size_t bytes) { ucx.receive(data, bytes); },
          [&] { ucx.send(nullptr, 0); },
          [&] { ucx.receive(nullptr, 0); }};
}

void copy_now(void* target, const void* source, size_t bytes, CUstream stream) {
  check(cuMemcpyAsync(address(target), address(source), bytes, stream));
  check(cuStreamSynchronize(stream));
}

Way staged_by_hand(int peer, void* pinned, CUstream stream) {
  const auto send = [=](size_t bytes) {
    MPI_Send(pinned, static_cast<int>(bytes), MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  };
  const auto receive = [=](size_t bytes) {
    MPI_Recv(pinned, static_cast<int>(bytes), MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };
  return {"by hand",
          Memory::device,
          [=](void* data, size_t bytes) { copy_now(pinned, data, bytes, stream), send(bytes); },
          [=](void* data, size_t bytes) { receive(bytes), copy_now(data, pinned, bytes, stream); },
          [=] { send(0); },
          [=] { receive(0); }};
}

// One way at one size.
class Trial {
 public:
  Trial(const Way& way, Pattern pattern, int rank, size_t bytes)
      : way_(way),
        pattern_(pattern),
        rank_(rank),
        in_(ranks::pattern(bytes, rank), way.memory),
        out_(ranks::blank(bytes), way.memory) {}

  void run() const {
    if (rank_ == 1) way_.receive(out_.data(), out_.size());
    if (rank_ == 0 || pattern_ == Pattern::ping_pong) way_.send(in_.data(), in_.size());
    if (pattern_ == Pattern::one_way) {
      rank_ == 0 ? way_.await_acknowledgement() : way_.acknowledge();
    } else if (rank_ == 0) {
      way_.receive(out_.data(), out_.size());
    }
  }

  bool delivered() const {
    return (rank_ == 0 && pattern_ == Pattern::one_way) ||
           out_.difference(ranks::pattern(out_.size(), 1 - rank_)).empty();
  }

 private:
  const Way& way_;
  Pattern pattern_;
  int rank_;
  Buffer in_, out_;
};

double slowest(double microseconds) {
  MPI_Allreduce(MPI_IN_PLACE, &microseconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return microseconds;
}

// The median microseconds of each work.
std::vector<double> alternate(const std::vector<std::function<void()>>& works) {
  std::vector<int> repeats;
  for (const auto& work : works) {
    microseconds_each(2, work);
    repeats.push_back(1 +
                      static_cast<int>(batch_microseconds / slowest(microseconds_each(2, work))));
  }
  std::vector<std::vector<double>> times(works.size());
  for (int batch = 0; batch < batches; ++batch) {
    for (size_t i = 0; i < works.size(); ++i) {
      works[i]();
      times[i].push_back(slowest(microseconds_each(repeats[i], works[i])));
    }
  }
  std::vector<double> medians(works.size());
  std::transform(times.begin(), times.end(), medians.begin(), median);
  return medians;
}

// Returns whether every way delivered.
bool print_row(const std::vector<Way>& ways, Pattern pattern, int rank, size_t bytes,
               CUstream stream, bool timed) {
  const Buffer own(ranks::blank(2 * bytes), Memory::device);
  std::vector<Trial> trials;
  std::vector<std::function<void()>> works = {[&] {
    if (rank == 0) copy_now(own.data(bytes), own.data(), bytes, stream);
  }};
  trials.reserve(ways.size());
  for (const Way& way : ways) {
    works.emplace_back([&trial = trials.emplace_back(way, pattern, rank, bytes)] { trial.run(); });
  }
  if (!timed) std::for_each(works.begin(), works.end(), [](auto& work) { work(); });
  const std::vector<double> times = timed ? alternate(works) : std::vector<double>(works.size());

  bool all_delivered = true;
  if (rank == 0) std::printf("%10zu %9.1f", bytes, times[0]);
  for (size_t i = 0; i < trials.size(); ++i) {
    const bool delivered = slowest(trials[i].delivered() ? 0 : 1) == 0;
    all_delivered &= delivered;
    const double time = times[i + 1] / (pattern == Pattern::ping_pong ? 2 : 1);
    if (rank == 0) delivered ? std::printf(" %9.1f", time) : std::printf(" %9s", "WRONG");
  }
  if (rank == 0) std::puts("");
  return all_delivered;
}

bool compare(ferry_comm world, const std::string& gpu, const std::vector<size_t>& sizes) {
  const int rank = ferry_rank(world);
  CUstream stream = make_stream();
  void* pinned = nullptr;
  check(cuMemHostAlloc(&pinned, *std::max_element(sizes.begin(), sizes.end()), 0));
  RawUcx ucx(1 - rank);
  std::vector<Way> ways = {through_ucx(ucx), staged_by_hand(1 - rank, pinned, stream)};
  for (const auto& [name, memory] : ranks::device_memories) {
    ways.push_back(through_ferry(world, memory == Memory::device ? "plain" : name, memory));
  }

  bool delivered = true;
  for (const Pattern pattern : {Pattern::one_way, Pattern::ping_pong}) {
    if (rank == 0) {
      std::printf("%s, %s, microseconds a message\n%10s %9s", gpu.c_str(),
                  pattern == Pattern::one_way ? "one way" : "ping-pong", "bytes", "copy");
      for (const Way& way : ways) std::printf(" %9s", way.name);
      std::puts("");
    }
    for (const size_t bytes : sizes) {
      delivered &= print_row(ways, pattern, rank, bytes, stream, !is_stand_in(gpu));
    }
  }
  return delivered;
}

}  // namespace
}  // namespace card

int main(int argc, char** argv) {
  using namespace card;
  return run_program("transfer-bench", [&] {
    std::vector<size_t> sizes;
    for (int i = 1; i < argc; ++i) sizes.push_back(std::stoull(argv[i]));
    if (sizes.empty()) sizes = {8, 4 << 10, 64 << 10, 1 << 20, 8 << 20, 64 << 20};
    const std::string gpu = use_first_gpu();
    MPI_Init(&argc, &argv);
    ferry_comm world = nullptr;
    require(ferry_init(&world));
    if (ferry_size(world) != 2) throw std::runtime_error("needs two ranks");
    const bool delivered = compare(world, gpu, sizes);
    require(ferry_finalize());
    MPI_Finalize();
    return delivered ? 0 : 1;
  });
}
