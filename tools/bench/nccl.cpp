#include "nccl.hpp"

#include <map>
#include <stdexcept>

#include "text.hpp"

namespace bench {
namespace {

namespace nccl = ferry::nccl;
constexpr nccl::Type bytes_type = nccl::Type::uint8;

}  // namespace

Nccl::Nccl(const Job& job, const tools::Device& device, void* stream)
    : job_(job), device_(device), stream_(stream) {
  nccl::UniqueId id{};
  job.attempt([&] {
    if (library_ == nullptr)
      throw std::runtime_error(
          "--vs-nccl needs libnccl.so.2, version 2.14 or later, on the library path");
    if (job.leads()) require(library_->get_unique_id(&id));
  });
  bench::require(ferry_broadcast(job.world(), &id, sizeof id, FERRY_BYTE, 0, nullptr));
  nccl::Config config{.blocking = 1};
  job.attempt([&] { require(library_->init_rank(&comm_, job.ranks(), id, job.rank(), &config)); });
}

Nccl::~Nccl() { library_->destroy(comm_); }

std::optional<Nccl::Reduction> Nccl::reduction(const Type& type, const Operator& op) {
  static const std::map<ferry_op, nccl::Op> operators = {{FERRY_SUM, nccl::Op::sum},
                                                         {FERRY_PROD, nccl::Op::prod},
                                                         {FERRY_MIN, nccl::Op::min},
                                                         {FERRY_MAX, nccl::Op::max},
                                                         {FERRY_AVG, nccl::Op::avg}};
  const std::optional<nccl::Type> element = nccl::type_of(type.ferry);
  if (!element || !operators.contains(op.ferry)) return std::nullopt;
  return {{*element, operators.at(op.ferry)}};
}

void Nccl::require(nccl::Result result) const {
  if (result == nccl::Result::success) return;
  throw std::runtime_error(format("NCCL failed: %s (%s)", library_->error_string(result),
                                  library_->last_error(nullptr)));
}

void Nccl::broadcast(void* buffer, size_t bytes, int root) const {
  require(library_->broadcast(buffer, buffer, bytes, bytes_type, root, comm_, stream_));
}

void Nccl::all_gather(const void* in, void* out, size_t bytes) const {
  require(library_->all_gather(in, out, bytes, bytes_type, comm_, stream_));
}

void Nccl::reduce(const void* in, void* out, size_t count, Reduction how, int root) const {
  require(library_->reduce(in, out, count, how.type, how.op, root, comm_, stream_));
}

void Nccl::all_reduce(const void* in, void* out, size_t count, Reduction how) const {
  require(library_->all_reduce(in, out, count, how.type, how.op, comm_, stream_));
}

void Nccl::reduce_scatter(const void* in, void* out, size_t count, Reduction how) const {
  require(library_->reduce_scatter(in, out, count, how.type, how.op, comm_, stream_));
}

void Nccl::all_to_all(std::byte* in, std::byte* out, size_t bytes) const {
  require(library_->group_start());
  for (int peer = 0; peer < job_.ranks(); ++peer, in += bytes, out += bytes) {
    if (peer == job_.rank()) {
      device_.queue_copy(out, in, bytes, stream_);
      continue;
    }
    require(library_->send(in, bytes, bytes_type, peer, comm_, stream_));
    require(library_->receive(out, bytes, bytes_type, peer, comm_, stream_));
  }
  require(library_->group_end());
}

void Nccl::exchange(std::span<const ferry_p2p> messages) const {
  require(library_->group_start());
  for (const ferry_p2p& m : messages) {
    const size_t bytes = m.count * ferry_dtype_size(m.dtype);
    if (bytes == 0) continue;
    require(m.kind == FERRY_SEND
                ? library_->send(m.buffer, bytes, bytes_type, m.peer, comm_, stream_)
                : library_->receive(m.buffer, bytes, bytes_type, m.peer, comm_, stream_));
  }
  require(library_->group_end());
}

}  // namespace bench
