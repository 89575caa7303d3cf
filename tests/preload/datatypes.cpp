// usage: preload-datatypes host|device ROUNDS
//
// Every collective that moves data, with each buffer of each rank described by a random datatype.
// MPI_Unpack says where the bytes belong. With `device`, most buffers are in GPU memory.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <string>

#include "../ranks/support/check.hpp"
#include "../ranks/support/driver.hpp"
#include "random_types.hpp"

extern "C" {
#include "c/expect.h"
}

void ranks::report_failure(const std::string& text, Where where) {
  expect_at(0, text.c_str(), where.file, where.line);
}

namespace preload_test {
namespace {

using Shorts = std::vector<short>;
constexpr short untouched = -1;
bool use_device = false;

// A copy of some values, in host or GPU memory.
template <typename T>
class Memory {
 public:
  Memory(std::vector<T> values, bool on_device) : host_(std::move(values)) {
    if (!on_device) return;
    device_ = ranks::driver::allocate_plain(bytes());
    ranks::driver::upload(device_.get(), host_.data(), bytes());
  }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  T* data() { return device_ != nullptr ? static_cast<T*>(device_.get()) : host_.data(); }
  const std::vector<T>& read() {
    if (device_ != nullptr) ranks::driver::download(host_.data(), device_.get(), bytes());
    return host_;
  }

 private:
  size_t bytes() const { return host_.size() * sizeof(T); }

  std::vector<T> host_;
  ranks::driver::Allocation device_;
};

// What goes from one rank to another.
struct Message {
  int from, to, shorts;

  Shorts values() const {
    Shorts all(static_cast<size_t>(shorts));
    for (int i = 0; i < shorts; ++i) {
      all[static_cast<size_t>(i)] = static_cast<short>((i * 7 + from * 1009 + to * 211) % 30011);
    }
    return all;
  }
};
using Messages = std::vector<Message>;

// Where the blocks of one buffer argument lie.
struct Arrangement {
  Arrangement(MPI_Datatype of, const Messages& blocks, bool listed) : type(of) {
    int next = listed ? -1 : 0;
    for (const Message& block : blocks) {
      counts.push_back(block.shorts / shorts_in(type));
      displs.push_back(next);
      next += counts.back() + (listed ? 1 : 0);
    }
    MPI_Aint first = 0;
    MPI_Aint span = 0;
    MPI_Type_get_true_extent(type, &first, &span);
    const MPI_Aint reach = (next + 2) * std::abs(extent_of(type)) + std::abs(first) + span;
    origin = static_cast<size_t>(reach) / sizeof(short);
  }

  // The buffer with the blocks that `wanted` picks.
  template <typename Wanted>
  Shorts image(const Messages& blocks, Wanted wanted) const {
    Shorts buffer(2 * origin, untouched);
    for (size_t i = 0; i < blocks.size(); ++i) {
      if (counts[i] == 0 || !wanted(blocks[i])) continue;
      const Shorts values = blocks[i].values();
      int position = 0;
      MPI_Unpack(values.data(), blocks[i].shorts * int{sizeof(short)}, &position,
                 reinterpret_cast<char*>(&buffer[origin]) + displs[i] * extent_of(type), counts[i],
                 type, MPI_COMM_SELF);
    }
    return buffer;
  }
  Shorts image(const Messages& blocks) const {
    return image(blocks, [](const Message&) { return true; });
  }

  bool overlaps(const Messages& blocks) const {
    const Shorts buffer = image(blocks);
    auto filled = std::ssize(buffer) - std::count(buffer.begin(), buffer.end(), untouched);
    for (const Message& block : blocks) filled -= block.shorts;
    return filled != 0;
  }

  MPI_Datatype type;
  std::vector<int> counts, displs;
  size_t origin;  // in shorts
};

enum Call { bcast, scatter, scatterv, gather, gatherv, allgather, allgatherv, alltoall, alltoallv };

// The ranks agree on a call, its sizes and two types; each picks among the types for itself.
class Round {
 public:
  explicit Round(uint32_t seed) : seed_(seed) {}

  void run() {
    const Messages sends = messages(/*sending=*/true);
    const Messages receives = messages(/*sending=*/false);
    const Arrangement from = arrange(sends, call_ == scatterv || call_ == alltoallv);
    const Arrangement to = arrange(receives, listed() && !is_scatter());
    const bool in_place = in_place_ && (call_ >= allgather || rank_ == root_);
    Memory<short> in(from.image(sends), use_device && !own_.one_in(4));
    Memory<short> out(before(to, sends, receives, in_place), use_device && !own_.one_in(4));
    const bool keeps_own_block = in_place && is_scatter();
    const bool gets_nothing = keeps_own_block || (is_gather() && rank_ != root_);
    const Shorts expected = gets_nothing ? out.read() : to.image(receives);

    SERVED(invoke(in_place && !is_scatter() ? MPI_IN_PLACE : in.data() + from.origin, from,
                  keeps_own_block ? MPI_IN_PLACE : out.data() + to.origin, to));
    const std::string what = "the buffers after round " + std::to_string(seed_);
    expect_at(out.read() == expected && in.read() == from.image(sends), what.c_str(), __FILE__,
              __LINE__);
  }

 private:
  bool listed() const { return call_ != bcast && call_ % 2 == 0; }
  bool is_scatter() const { return call_ == scatter || call_ == scatterv; }
  bool is_gather() const { return call_ == gather || call_ == gatherv; }

  Message message(int from, int to) const {
    if (call_ == bcast || call_ == allgather || call_ == allgatherv) to = 0;
    const int weight = from + to + (in_place_ ? 0 : from);  // in place, a pair trades equal sizes
    return {from, to, unit_ * (listed() ? (weight + units_) % 3 : units_)};
  }

  Messages messages(bool sending) const {
    const auto with = [&](int peer) {
      return sending ? message(rank_, peer) : message(peer, rank_);
    };
    const bool roots_side = is_scatter() == sending;
    const bool one_each = call_ >= alltoall || (call_ >= allgather && !sending) ||
                          (call_ != bcast && call_ < allgather && roots_side && rank_ == root_);
    if (!one_each) return {with(root_)};
    Messages all;
    for (int peer = 0; peer < size_of(MPI_COMM_WORLD); ++peer) all.push_back(with(peer));
    return all;
  }

  Arrangement arrange(const Messages& blocks, bool is_listed) {
    const Arrangement first(choices_[static_cast<size_t>(own_.between(0, 4)) / 2], blocks,
                            is_listed);
    return first.overlaps(blocks) ? Arrangement(MPI_SHORT, blocks, is_listed) : first;
  }

  // The output's contents before the call.
  Shorts before(const Arrangement& to, const Messages& sends, const Messages& receives,
                bool in_place) const {
    if (in_place && call_ >= alltoall) return to.image(sends);
    return to.image(receives, [&](const Message& block) {
      return block.from == rank_ && (call_ == bcast || (in_place && !is_scatter()));
    });
  }

  int invoke(const void* in, const Arrangement& s, void* out, const Arrangement& r) const {
    MPI_Comm world = MPI_COMM_WORLD;
    const int* sends = s.counts.data();
    const int* receives = r.counts.data();
    switch (call_) {
      case bcast: return MPI_Bcast(out, *receives, r.type, root_, world);
      case scatter: return MPI_Scatter(in, *sends, s.type, out, *receives, r.type, root_, world);
      case scatterv:
        return MPI_Scatterv(in, sends, s.displs.data(), s.type, out, *receives, r.type, root_,
                            world);
      case gather: return MPI_Gather(in, *sends, s.type, out, *receives, r.type, root_, world);
      case gatherv:
        return MPI_Gatherv(in, *sends, s.type, out, receives, r.displs.data(), r.type, root_,
                           world);
      case allgather: return MPI_Allgather(in, *sends, s.type, out, *receives, r.type, world);
      case allgatherv:
        return MPI_Allgatherv(in, *sends, s.type, out, receives, r.displs.data(), r.type, world);
      case alltoall: return MPI_Alltoall(in, *sends, s.type, out, *receives, r.type, world);
      default:
        return MPI_Alltoallv(in, sends, s.displs.data(), s.type, out, receives, r.displs.data(),
                             r.type, world);
    }
  }

  uint32_t seed_;
  int rank_ = rank_in(MPI_COMM_WORLD);
  Dice shared_{seed_};
  Dice own_{seed_ * 64 + static_cast<uint32_t>(rank_) + 1};
  RandomTypes types_{shared_};
  Call call_ = static_cast<Call>(seed_ % (alltoallv + 1));
  int root_ = shared_.between(0, size_of(MPI_COMM_WORLD) - 1);
  bool in_place_ = call_ != bcast && shared_.one_in(3);
  std::array<MPI_Datatype, 3> choices_ = {types_.make(24), types_.make(24), MPI_SHORT};
  // Some rounds are long enough for Ferry's layouts to be used on the host too.
  int unit_ =
      std::lcm(shorts_in(choices_[0]), shorts_in(choices_[1])) * (shared_.one_in(5) ? 20 : 1);
  int units_ = shared_.between(1, 2);
};

// More dimensions than a layout can have. Every other level takes its two halves in reverse.
void deeply_nested() {
  constexpr int levels = 17;
  constexpr size_t count = size_t{1} << levels;
  MPI_Datatype type = MPI_SHORT;
  size_t reversed = 0;
  for (int level = 0; level < levels; ++level) {
    MPI_Datatype inner = type;
    const MPI_Aint sign = level % 2 == 0 ? -1 : 1;
    if (sign < 0) reversed |= size_t{1} << level;
    MPI_Type_create_hvector(2, 1, sign * (MPI_Aint{sizeof(short)} << level), inner, &type);
    if (level > 0) MPI_Type_free(&inner);
  }
  MPI_Type_commit(&type);
  const Shorts values = Message{1, 2, count}.values();
  Shorts expected(count);
  for (size_t i = 0; i < count; ++i) expected[i] = values[i ^ reversed];
  Memory<short> in(values, use_device);
  Shorts out(count);
  SERVED(MPI_Gather(in.data() + reversed, 1, type, out.data(), count, MPI_SHORT, 0, MPI_COMM_SELF));
  EXPECT(out == expected);
  MPI_Type_free(&type);
}

// One that Ferry does as it is, one that is converted, and one whose result must be moved.
void reductions() {
  MPI_Comm world = MPI_COMM_WORLD;
  const int rank = rank_in(world);
  const int size = size_of(world);
  Memory<int> sums({rank, 1}, use_device);
  SERVED(MPI_Allreduce(MPI_IN_PLACE, sums.data(), 2, MPI_INT, MPI_SUM, world));
  EXPECT(sums.read() == std::vector({size * (size - 1) / 2, size}));

  Memory<int> pairs({-rank, rank, rank, rank}, use_device);
  SERVED(MPI_Allreduce(MPI_IN_PLACE, pairs.data(), 2, MPI_2INT, MPI_MINLOC, world));
  EXPECT(pairs.read() == std::vector({1 - size, size - 1, 0, 0}));

  std::vector<int> inputs(static_cast<size_t>(size));
  std::iota(inputs.begin(), inputs.end(), 10 * rank);
  Memory<int> blocks(inputs, use_device);
  SERVED(MPI_Reduce_scatter_block(MPI_IN_PLACE, blocks.data(), 1, MPI_INT, MPI_MAX, world));
  EXPECT(blocks.read()[0] == 10 * (size - 1) + rank);
}

}  // namespace
}  // namespace preload_test

int main(int argc, char** argv) {
  using namespace preload_test;
  if (argc != 3) return 2;
  MPI_Init(&argc, &argv);
  const int rank = rank_in(MPI_COMM_WORLD);
  reductions();  // so that the CUDA driver arrives after Ferry has looked for it
  use_device = std::strcmp(argv[1], "device") == 0;
  reductions();
  deeply_nested();
  for (uint32_t seed = 0; seed < std::stoul(argv[2]); ++seed) Round(seed).run();
  MPI_Finalize();
  return verdict(rank);
}
