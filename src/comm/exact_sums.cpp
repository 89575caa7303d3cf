#include "comm/exact_sums.hpp"

#include "base/pool.hpp"
#include "comm/stream_wait.hpp"
#include "gpu/mover.hpp"
#include "memory/exact_sum.hpp"

namespace ferry {
namespace {

// Of device memory that is copied to the host at a time.
constexpr size_t exact_part_bytes = 4 * MiB;

// The sums of one call, from its start until they have been rounded.
class ExactSums final : public Continuation {
 public:
  struct GiveBack {
    void operator()(ExactSums* sums) const { sums->give_back(); }
  };
  using Owner = std::unique_ptr<ExactSums, GiveBack>;

  static Owner take(Communicator& communicator, const Tensor& results) {
    Owner sums(&pool().take());
    sums->communicator_ = &communicator;
    sums->results_ = results;
    sums->block_ = &communicator.scratch().take(Location::host, results.count * sizeof(ExactSum));
    std::uninitialized_value_construct_n(sums->all().data(), results.count);
    return sums;
  }

  std::span<ExactSum> all() const {
    return {reinterpret_cast<ExactSum*>(block_->data), results_.count};
  }

  void follow(Request& request) noexcept override {
    try {
      if (!request.failure) deliver();
    } catch (...) {
      request.failure = current_failure();
    }
    give_back();
  }

 private:
  // Never destroyed, since a request may outlive main.
  static Pool<ExactSums>& pool() {
    static auto& kept = *new Pool<ExactSums>;
    return kept;
  }

  // Each result overwrites the start of a sum that is done with.
  void deliver() const {
    for (size_t i = 0; i < results_.count; ++i) {
      const double result = all()[i].rounded();
      std::memcpy(block_->data + i * sizeof result, &result, sizeof result);
    }
    Mover mover(communicator_->gpus());
    mover.copy(results_, {block_->data, results_.count, FERRY_FLOAT64, {}});
    mover.drain();
  }

  void give_back() {
    if (ScratchPool::Allocation* block = std::exchange(block_, nullptr))
      communicator_->context().settled() ? ScratchPool::give_back(*block)
                                         : ScratchPool::abandon(*block);
    pool().give_back(*this);
  }

  Communicator* communicator_ = nullptr;
  Tensor results_;
  ScratchPool::Allocation* block_ = nullptr;
};

// A part of a tensor where the host can read it.
class HostPart {
 public:
  HostPart(Communicator& communicator, const Tensor& part) : data_(part.data) {
    if (!part.location.on_device()) return;
    data_ = copy_.emplace(communicator.scratch(), Location::host, part.bytes()).data();
    Mover mover(communicator.gpus());
    mover.copy({data_, part.count, part.dtype, {}}, part);
    mover.drain();
  }
  const std::byte* data() const { return data_; }

 private:
  std::optional<BorrowedScratch> copy_;
  std::byte* data_;
};

void add_own_terms(Communicator& communicator, const ExactCall& call, std::span<ExactSum> sums) {
  const ferry_dtype dtype = call.terms.dtype;
  const size_t count = sums.empty() ? 0 : call.terms.count / sums.size();
  const size_t at_a_time = exact_part_bytes / element_bytes(dtype);
  for (size_t field = 0; field < sums.size(); ++field) {
    for (size_t first = 0; first < count; first += at_a_time) {
      const size_t length = std::min(count - first, at_a_time);
      const HostPart terms(communicator, call.terms.part(field * count + first, length));
      const HostPart factors(communicator,
                             call.factors ? call.factors->part(first, length) : Tensor{});
      // Other threads, and this rank's requests, go on meanwhile.
      communicator.engine().hand_over_to_thread();
      const Unlocked unlocked(communicator.engine().lock());
      call.factors ? sums[field].add_products(terms.data(), factors.data(), length, dtype)
                   : sums[field].add_terms(terms.data(), length, dtype);
    }
  }
}

}  // namespace

Request& post_exact_sums(Communicator& communicator, const ExactCall& call) {
  const Shield shield;
  Channel& channel = communicator.channel();
  channel.check_turn();
  ExactSums::Owner sums = ExactSums::take(communicator, call.results);
  {
    const Channel::Visit visit(channel);
    const Channel::Turn turn(channel);
    StreamWait stream(communicator);
    for (const Tensor& tensor : {call.terms, call.factors.value_or(Tensor{}), call.results})
      stream.before_touching(tensor);
    add_own_terms(communicator, call, sums->all());
  }
  communicator.check_usable();
  Request& request = communicator.post(Collective([&] {
    CollectiveArguments sum(communicator.call(Operation::all_reduce));
    sum.call.dtype = FERRY_INT64;
    sum.call.count = call.results.count * ExactSum::words;
    sum.call.in_place = true;
    sum.digest = mix(call.factors ? 2 : 1, static_cast<uint64_t>(call.terms.dtype));
    sum.reduction = {FERRY_INT64, FERRY_SUM};
    sum.in.data = sum.out.data = reinterpret_cast<std::byte*>(sums->all().data());
    sum.follows_stream = false;
    return sum;
  }));
  request.continuation = sums.release();
  return request;
}

}  // namespace ferry
