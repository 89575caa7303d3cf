// Ferry for C++20: ownership, deduced types and counts, and exceptions. See ferry++(3).
#ifndef FERRY_FERRY_HPP
#define FERRY_FERRY_HPP

#include <ferry.h>
#include <ferry/callback.h>
#include <ferry/custom.h>
#include <ferry/exact.h>
#include <ferry/group.h>
#include <ferry/stream.h>
#include <ferry/cxx/allocator.hpp>
#include <ferry/cxx/buffers.hpp>

#include <exception>
#include <initializer_list>
#include <memory>
#include <optional>
#include <utility>

namespace ferry {

// ---- Requests ----

// Dropping a request withdraws it if it is an unmatched receive, and otherwise waits for it, so
// that its buffers are free. Only wait, test and wait_for tell whether it succeeded.
class [[nodiscard]] request {
 public:
  request() = default;
  explicit request(ferry_request handle) : handle_(handle) {}
  request(request &&other) noexcept : handle_(other.release()) {}
  request &operator=(request &&other) noexcept {
    const request dropped(std::exchange(handle_, other.release()));
    return *this;
  }
  ~request() {
    int cancelled = 0;
    if (pending()) ferry_cancel(&handle_, &cancelled);
    if (pending()) ferry_wait(&handle_);
  }

  bool pending() const { return handle_ != nullptr; }
  void wait() { check(ferry_wait(&handle_)); }
  bool test() { return ask(ferry_test); }
  bool wait_for(double seconds) { return ask(ferry_wait_for, seconds); }
  bool cancel() { return ask(ferry_cancel); }
  // Calls function(status) on Ferry's callback thread. It must not throw.
  template <typename Function>
  void on_completion(Function function) {
    auto kept = std::make_unique<Function>(std::move(function));
    const auto call = [](void *given, ferry_status status) noexcept {
      (*std::unique_ptr<Function>(static_cast<Function *>(given)))(status);
    };
    check(ferry_on_completion(&handle_, call, kept.get()));
    [[maybe_unused]] const Function *the_callbacks = kept.release();
  }
  ferry_request release() { return std::exchange(handle_, nullptr); }

 private:
  template <typename... Arguments>
  bool ask(auto function, Arguments... arguments) {
    int answer = 0;
    check(function(&handle_, arguments..., &answer));
    return answer != 0;
  }

  ferry_request handle_ = nullptr;
};
static_assert(std::is_standard_layout_v<request> && sizeof(request) == sizeof(ferry_request));

inline void wait_all(std::span<request> requests) {
  check(ferry_wait_all(reinterpret_cast<ferry_request *>(requests.data()), requests.size()));
}

// The position of the one that finished, or the size if none was pending.
inline size_t wait_any(std::span<request> requests) {
  size_t index = 0;
  check(
      ferry_wait_any(reinterpret_cast<ferry_request *>(requests.data()), requests.size(), &index));
  return index;
}

// ---- Operators ----

class scaled_sum {
 public:
  explicit scaled_sum(double scale) { check(ferry_op_scaled_sum(scale, &op_)); }
  scaled_sum(const scaled_sum &) = delete;
  scaled_sum &operator=(const scaled_sum &) = delete;
  ~scaled_sum() { ferry_op_destroy(op_); }
  operator ferry_op() const { return op_; }

 private:
  ferry_op op_ = 0;
};

// function(lower, higher) gives the combination of two elements. It must not throw or call Ferry.
// Buffers of a T that Ferry has no type for go as bytes.
template <typename T, typename Function>
class custom_op {
 public:
  custom_op(std::type_identity<T>, Function function) : function_(std::move(function)) {
    check(ferry_op_create(combine, sizeof(T), this, &op_));
  }
  custom_op(const custom_op &) = delete;
  custom_op &operator=(const custom_op &) = delete;
  ~custom_op() { ferry_op_destroy(op_); }
  operator ferry_op() const { return op_; }

 private:
  static void combine(const void *lower, void *higher, size_t elements, void *self) noexcept {
    T *results = static_cast<T *>(higher);
    for (size_t i = 0; i < elements; ++i)
      results[i] =
          static_cast<custom_op *>(self)->function_(static_cast<const T *>(lower)[i], results[i]);
  }

  Function function_;
  ferry_op op_ = 0;
};

template <typename T, typename Function>
custom_op<T, Function> make_op(Function function) requires std::is_trivially_copyable_v<T> {
  return {std::type_identity<T>(), std::move(function)};
}

// ---- Communicators ----

namespace detail {

// The calls that either block or give a request. Their names and meanings are the C interface's.
template <bool Async>
class calls {
 public:
  using result = std::conditional_t<Async, request, void>;

  explicit calls(ferry_comm comm = nullptr, int rank = -1, int size = -1)
      : comm_(comm), rank_(rank), size_(size) {}
  ferry_comm get() const { return comm_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  result barrier() const { return post(ferry_barrier); }
  template <output Buffer>
  result broadcast(Buffer &&buffer, int root) const {
    return post(ferry_broadcast, data(buffer), count(buffer), dtype<Buffer>, root);
  }
  template <input<Async> In, output<In> Out>
  result scatter(In &&in, Out &&out, int root) const {
    if (root == rank_) expect("in", count(in), count(out) * ranks());
    return post(ferry_scatter, data(in), data(out), count(out), dtype<In>, root);
  }
  template <input<Async> In, output<In> Out>
  result gather(In &&in, Out &&out, int root) const {
    if (root == rank_) expect("out", count(out), count(in) * ranks());
    return post(ferry_gather, data(in), data(out), count(in), dtype<In>, root);
  }
  template <input<Async> In, output<In> Out>
  result all_gather(In &&in, Out &&out) const {
    expect("out", count(out), count(in) * ranks());
    return post(ferry_all_gather, data(in), data(out), count(in), dtype<In>);
  }
  template <input<Async> In, output<In> Out>
  result all_to_all(In &&in, Out &&out) const {
    const size_t each = (count(in) + ranks() - 1) / ranks();
    expect("in", count(in), each * ranks());
    expect("out", count(out), count(in));
    return post(ferry_all_to_all, data(in), data(out), each, dtype<In>);
  }
  template <input<Async> In, output<In> Out>
  result reduce(In &&in, Out &&out, ferry_op op, int root) const {
    if (root == rank_) expect("out", count(out), count(in));
    return post(ferry_reduce, data(in), data(out), count(in), dtype<In>, op, root);
  }
  template <input<Async> In, output<In> Out>
  result all_reduce(In &&in, Out &&out, ferry_op op) const {
    return elementwise(ferry_all_reduce, in, out, op);
  }
  template <element T>
  [[nodiscard]] T all_reduce(T value, ferry_op op) const requires(!Async) {
    post(ferry_all_reduce, &value, &value, size_t{1}, dtype_of<T>, op);
    return value;
  }
  template <input<Async> In, output<In> Out>
  result reduce_scatter(In &&in, Out &&out, ferry_op op) const {
    expect("in", count(in), count(out) * ranks());
    return post(ferry_reduce_scatter, data(in), data(out), count(out), dtype<In>, op);
  }
  template <input<Async> In, output<In> Out>
  result scan(In &&in, Out &&out, ferry_op op) const {
    return elementwise(ferry_scan, in, out, op);
  }
  template <input<Async> In, output<In> Out>
  result exscan(In &&in, Out &&out, ferry_op op) const {
    return elementwise(ferry_exscan, in, out, op);
  }

  // terms has an equally long run for each of the sums.
  template <input<Async> In>
  result sum_exact(In &&terms, std::span<double> sums) const {
    const size_t each = sums.empty() ? 0 : count(terms) / sums.size();
    expect("terms", count(terms), each * sums.size());
    return post(ferry_sum_exact, data(terms), each, sums.size(), dtype<In>, sums.data());
  }
  template <input<Async> In, input<Async> Other>
  result dot_exact(In &&x, Other &&y, double &dot) const requires(dtype<In> == dtype<Other>) {
    expect("y", count(y), count(x));
    return post(ferry_dot_exact, data(x), data(y), count(x), dtype<In>, &dot);
  }

  template <input<Async> In, output<In> Out>
  result scatterv(In &&in, const blocks &parts, Out &&out, int root) const {
    const size_t *offsets = root == rank_ ? fit("in", count(in), parts, ranks()) : nullptr;
    return post(ferry_scatterv, data(in), parts.counts.data(), offsets, data(out), count(out),
                dtype<In>, root);
  }
  template <input<Async> In, output<In> Out>
  result gatherv(In &&in, Out &&out, const blocks &parts, int root) const {
    const size_t *offsets = root == rank_ ? fit("out", count(out), parts, ranks()) : nullptr;
    return post(ferry_gatherv, data(in), count(in), data(out), parts.counts.data(), offsets,
                dtype<In>, root);
  }
  template <input<Async> In, output<In> Out>
  result all_gatherv(In &&in, Out &&out, const blocks &parts) const {
    return post(ferry_all_gatherv, data(in), count(in), data(out), parts.counts.data(),
                fit("out", count(out), parts, ranks()), dtype<In>);
  }
  template <input<Async> In, output<In> Out>
  result all_to_allv(In &&in, const blocks &in_parts, Out &&out, const blocks &out_parts) const {
    return post(ferry_all_to_allv, data(in), in_parts.counts.data(),
                fit("in", count(in), in_parts, ranks()), data(out), out_parts.counts.data(),
                fit("out", count(out), out_parts, ranks()), dtype<In>);
  }
  template <input<Async> In, output<In> Out>
  result reduce_scatterv(In &&in, const blocks &parts, Out &&out, ferry_op op) const {
    return post(ferry_reduce_scatterv, data(in), parts.counts.data(),
                fit("in", count(in), parts, ranks()), data(out), count(out), dtype<In>, op);
  }

  template <input<Async> In>
  result send(In &&in, int peer, int tag) const {
    if constexpr (Async) {
      return post(ferry_isend, data(in), count(in), dtype<In>, peer, tag);
    } else {
      check(ferry_send(comm_, data(in), count(in), dtype<In>, peer, tag));
    }
  }
  // Complete only once a receive has matched it.
  template <input<Async> In>
  result ssend(In &&in, int peer, int tag) const {
    return post(ferry_issend, data(in), count(in), dtype<In>, peer, tag);
  }
  template <output Out>
  result recv(Out &&out, int peer, int tag, ferry_message *got = nullptr) const {
    if constexpr (Async) {
      return post(ferry_irecv, data(out), count(out), dtype<Out>, peer, tag, got);
    } else {
      check(ferry_recv(comm_, data(out), count(out), dtype<Out>, peer, tag, got));
    }
  }
  result batch_isend_irecv(std::span<const ferry_p2p> ops) const {
    return post(ferry_batch_isend_irecv, ops.data(), ops.size());
  }
  result batch_isend_irecv(std::initializer_list<ferry_p2p> ops) const {
    return batch_isend_irecv(std::span(ops.begin(), ops.size()));
  }

 private:
  size_t ranks() const {
    if (size_ <= 0) throw error(FERRY_ERR_INVALID, "the communicator is empty");
    return static_cast<size_t>(size_);
  }

  result post(auto function, auto... arguments) const {
    ferry_request posted = nullptr;
    check(function(comm_, arguments..., Async ? &posted : nullptr));
    return result(posted);
  }

  template <typename In>
  result elementwise(auto function, In &in, auto &out, ferry_op op) const {
    expect("out", count(out), count(in));
    return post(function, data(in), data(out), count(in), dtype<In>, op);
  }

  ferry_comm comm_;
  int rank_, size_;
};

}  // namespace detail

// Owns a ferry_comm, unless it was borrowed. A rank that joined no child holds an empty one.
class communicator : public detail::calls<false> {
 public:
  communicator() = default;
  static communicator adopt(ferry_comm comm) { return {comm, true}; }
  static communicator borrow(ferry_comm comm) { return {comm, false}; }
  communicator(communicator &&other) noexcept { swap(other); }
  communicator &operator=(communicator &&other) noexcept {
    communicator(std::move(other)).swap(*this);
    return *this;
  }
  ~communicator() {
    if (owned_) ferry_comm_destroy(get());
  }
  // As the destructor, but reports a failure.
  void destroy() {
    check(ferry_comm_destroy(get()));
    owned_ = false;
    *this = {};
  }
  explicit operator bool() const { return get() != nullptr; }

  // The same calls, each giving a request: comm.async().all_reduce(in, out, FERRY_SUM).
  detail::calls<true> async() const { return detail::calls<true>(get(), rank(), size()); }

  communicator split(int color, int key = 0) const { return child(ferry_comm_split, color, key); }
  communicator dup() const { return child(ferry_comm_dup); }
  communicator on_stream(void *cuda_stream) const {
    return child(ferry_comm_create_on_stream, cuda_stream);
  }
  communicator create_group(const std::vector<int> &members, int tag = 0) const {
    return child(ferry_comm_create_group, members.data(), members.size(), tag);
  }
  communicator subgroup(const std::vector<int> &members) const {
    return child(ferry_comm_subgroup, members.data(), members.size());
  }
  communicator split_blocks(int block_size) const {
    return child(ferry_comm_split_blocks, block_size);
  }
  communicator shrink() const { return child(ferry_comm_shrink); }
  int translate_rank(int member, const communicator &to) const {
    check(ferry_comm_translate_rank(get(), member, to.get(), &member));
    return member;
  }

  template <element T>
  ferry_message probe(int peer, int tag) const {
    ferry_message got{};
    check(ferry_probe(get(), dtype_of<T>, peer, tag, &got));
    return got;
  }
  template <element T>
  std::optional<ferry_message> iprobe(int peer, int tag) const {
    ferry_message got{};
    int found = 0;
    check(ferry_iprobe(get(), dtype_of<T>, peer, tag, &got, &found));
    return found != 0 ? std::optional(got) : std::nullopt;
  }

  template <element T>
  void pack(const T *origin, const layout<T> &view,
            std::type_identity_t<std::span<T>> packed) const {
    detail::expect("packed", packed.size(), view.count());
    check(ferry_pack(get(), origin, view.get(), packed.data()));
  }
  template <element T>
  void unpack(std::type_identity_t<std::span<const T>> packed, T *origin,
              const layout<T> &view) const {
    detail::expect("packed", packed.size(), view.count());
    check(ferry_unpack(get(), packed.data(), origin, view.get()));
  }

  void set_stream(void *cuda_stream) { check(ferry_comm_set_stream(get(), cuda_stream)); }
  void set_timeout(double seconds) { check(ferry_comm_set_timeout(get(), seconds)); }
  void set_name(const std::string &text) { check(ferry_comm_set_name(get(), text.c_str())); }
  std::string name() const {
    const char *text = ferry_comm_name(get());
    return text != nullptr ? text : "";
  }
  ferry_status status() const { return ferry_comm_status(get()); }
  void abort(const std::string &reason = "") const {
    check(ferry_comm_abort(get(), reason.c_str()));
  }
  void monitored_barrier(double seconds = 0) const {
    check(ferry_monitored_barrier(get(), seconds));
  }

 private:
  communicator(ferry_comm comm, bool owned)
      : calls(comm, ferry_rank(comm), ferry_size(comm)), owned_(owned && comm != nullptr) {}

  void swap(communicator &other) noexcept {
    std::swap<calls>(*this, other);
    std::swap(owned_, other.owned_);
  }

  communicator child(auto make, auto... arguments) const {
    ferry_comm made = nullptr;
    check(make(get(), arguments..., &made));
    return adopt(made);
  }

  bool owned_ = false;
};

// Ferry runs while this lives. If an exception ends it, the other ranks are told not to wait.
class session {
 public:
  session() : session(start()) {}
  // Takes over a Ferry that was started in another way, such as by ferry_init_mpi.
  explicit session(ferry_comm world) : world_(communicator::borrow(world)) {}
  session(const session &) = delete;
  session &operator=(const session &) = delete;
  ~session() {
    if (!world_) return;
    if (std::uncaught_exceptions() > exceptions_) {
      ferry_comm_abort(world_.get(), "an exception ended its ferry::session");
    }
    ferry_finalize();
  }
  // As the destructor, but reports a failure.
  void finalize() {
    world_ = {};
    check(ferry_finalize());
  }
  communicator &world() { return world_; }

 private:
  static ferry_comm start() {
    ferry_comm world = nullptr;
    check(ferry_init(&world));
    return world;
  }

  communicator world_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace ferry

#endif
