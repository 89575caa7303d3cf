// The calls of point_to_point.f90. A section travels by its layout, with no copy made here.
#include "invocation.hpp"
#include "per_thread.hpp"

namespace ferry::fortran {

// What a type(ferry_p2p) holds.
struct Entry {
  ferry_p2p operation;
  size_t unit;
  Section section;
  char refusal[168];  // an error, reported by a later call that has an ierr
};

static_assert(sizeof(Entry) == 64 * sizeof(int64_t) && std::is_trivially_copyable_v<Entry>);

namespace {

// The arguments that do not describe the buffer.
struct Route {
  ferry_p2p_kind kind;
  int peer;
  const int* tag;
  ferry_message* got = nullptr;

  ferry_p2p with(const Array& array) const {
    return {kind, array.data, array.count, array.dtype, peer, value_or(tag, 0), nullptr, got, {}};
  }
};

ferry_status post_one(ferry_comm comm, const Route& route, const Array& array,
                      ferry_request* request) {
  ferry_p2p one = route.with(array);
  if (array.section != nullptr) {
    const OwnedLayout layout = section_of(array).layout();
    one.layout = layout.get();
    return ferry_batch_isend_irecv(comm, &one, 1, request);
  }
  if (one.kind == FERRY_SEND) {
    return request == nullptr
               ? ferry_send(comm, one.buffer, one.count, one.dtype, one.peer, one.tag)
               : ferry_isend(comm, one.buffer, one.count, one.dtype, one.peer, one.tag, request);
  }
  return request == nullptr
             ? ferry_recv(comm, one.buffer, one.count, one.dtype, one.peer, one.tag, one.got)
             : ferry_irecv(comm, one.buffer, one.count, one.dtype, one.peer, one.tag, one.got,
                           request);
}

// Like array_at.
auto array_in(Descriptor buffer) {
  return [=] { return array_of(buffer, "buffer"); };
}

template <typename Describe>
void transfer(const Invocation& call, const Route& route, Describe describe) {
  call.run([&](PackedSections& packing) {
    const Array array = describe();
    packing.count_in_elements(route.got, array.unit);
    return post_one(call.comm, route, array, call.request);
  });
}

// A batch cannot be synchronous, so a section is packed.
template <typename Describe>
void send_synchronously(const Invocation& call, int peer, const int* tag, Describe describe) {
  call.run([&](PackedSections& packing) {
    const Array array = describe();
    return ferry_issend(call.comm, packing.input(array), array.count, array.dtype, peer,
                        value_or(tag, 0), call.request);
  });
}

// With a layout, an array says only where the view begins and what type it has.
Array view_of(Array array, ferry_layout* layout) {
  if (array.section != nullptr) refuse("buffer is a strided section, so it cannot take a layout");
  array.count = ferry_layout_count(layout);
  return array;
}

template <typename Describe>
Entry entry_for(const Route& route, ferry_layout* const* layout, Describe describe) {
  Entry entry{};
  try {
    if (layout != nullptr && *layout == nullptr) refuse("layout is null");
    const Array array = describe();
    entry.operation = route.with(array);
    entry.operation.layout = value_or<ferry_layout*>(layout, nullptr);
    entry.unit = array.unit;
    entry.section = section_of(array);
  } catch (...) {
    describe_exception(entry.refusal);
  }
  return entry;
}

Entry entry_for_array(const Route& route, ferry_layout* const* layout, Descriptor buffer) {
  return entry_for(route, layout, [&] {
    const Array array = array_of(buffer, "buffer");
    return layout != nullptr ? view_of(array, *layout) : array;
  });
}

// The C interface's list. Its memory is kept between calls, and its layouts last for one.
class Batch {
 public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() {
    operations_.clear();
    layouts_.clear();
  }

  void add(const Entry& entry) {
    const size_t position = operations_.size() + 1;
    if (entry.refusal[0] != 0) refuse("ops(", position, "): ", entry.refusal);
    if (entry.unit == 0) refuse("ops(", position, ") is not from ferry_p2p_send or ferry_p2p_recv");
    operations_.push_back(entry.operation);
    if (entry.section.dims == 0) return;
    operations_.back().layout = layouts_.emplace_back(entry.section.layout()).get();
  }

  ferry_status post(ferry_comm comm, ferry_request* request) {
    return ferry_batch_isend_irecv(comm, operations_.data(), operations_.size(), request);
  }

 private:
  static inline thread_local PerThread<std::vector<ferry_p2p>> kept_operations_;
  static inline thread_local PerThread<std::vector<OwnedLayout>> kept_layouts_;
  std::vector<ferry_p2p>& operations_ = *kept_operations_;
  std::vector<OwnedLayout>& layouts_ = *kept_layouts_;
};

}  // namespace

// ---- One array ----

FERRY_FORTRAN void ferry_f_send(const ferry_comm& comm, Descriptor buffer, int peer, const int* tag,
                                int* ierr) {
  transfer({"ferry_send", comm, nullptr, ierr}, {FERRY_SEND, peer, tag}, array_in(buffer));
}

FERRY_FORTRAN void ferry_f_recv(const ferry_comm& comm, Descriptor buffer, int peer, const int* tag,
                                ferry_message* got, int* ierr) {
  transfer({"ferry_recv", comm, nullptr, ierr}, {FERRY_RECV, peer, tag, got}, array_in(buffer));
}

FERRY_FORTRAN void ferry_f_isend(const ferry_comm& comm, Descriptor buffer, int peer,
                                 const int* tag, ferry_request* request, int* ierr) {
  transfer({"ferry_isend", comm, request, ierr}, {FERRY_SEND, peer, tag}, array_in(buffer));
}

FERRY_FORTRAN void ferry_f_issend(const ferry_comm& comm, Descriptor buffer, int peer,
                                  const int* tag, ferry_request* request, int* ierr) {
  send_synchronously({"ferry_issend", comm, request, ierr}, peer, tag, array_in(buffer));
}

FERRY_FORTRAN void ferry_f_irecv(const ferry_comm& comm, Descriptor buffer, int peer,
                                 const int* tag, ferry_message* got, ferry_request* request,
                                 int* ierr) {
  transfer({"ferry_irecv", comm, request, ierr}, {FERRY_RECV, peer, tag, got}, array_in(buffer));
}

// ---- One address ----

FERRY_FORTRAN void ferry_f_send_at(const ferry_comm& comm, void* buffer, Descriptor count,
                                   const ferry_dtype& dtype, int peer, const int* tag, int* ierr) {
  transfer({"ferry_send", comm, nullptr, ierr}, {FERRY_SEND, peer, tag},
           array_at(buffer, count, dtype));
}

FERRY_FORTRAN void ferry_f_recv_at(const ferry_comm& comm, void* buffer, Descriptor count,
                                   const ferry_dtype& dtype, int peer, const int* tag,
                                   ferry_message* got, int* ierr) {
  transfer({"ferry_recv", comm, nullptr, ierr}, {FERRY_RECV, peer, tag, got},
           array_at(buffer, count, dtype));
}

FERRY_FORTRAN void ferry_f_isend_at(const ferry_comm& comm, void* buffer, Descriptor count,
                                    const ferry_dtype& dtype, int peer, const int* tag,
                                    ferry_request* request, int* ierr) {
  transfer({"ferry_isend", comm, request, ierr}, {FERRY_SEND, peer, tag},
           array_at(buffer, count, dtype));
}

FERRY_FORTRAN void ferry_f_issend_at(const ferry_comm& comm, void* buffer, Descriptor count,
                                     const ferry_dtype& dtype, int peer, const int* tag,
                                     ferry_request* request, int* ierr) {
  send_synchronously({"ferry_issend", comm, request, ierr}, peer, tag,
                     array_at(buffer, count, dtype));
}

FERRY_FORTRAN void ferry_f_irecv_at(const ferry_comm& comm, void* buffer, Descriptor count,
                                    const ferry_dtype& dtype, int peer, const int* tag,
                                    ferry_message* got, ferry_request* request, int* ierr) {
  transfer({"ferry_irecv", comm, request, ierr}, {FERRY_RECV, peer, tag, got},
           array_at(buffer, count, dtype));
}

// ---- Batches ----

FERRY_FORTRAN Entry ferry_f_p2p_send(Descriptor buffer, int peer, const int* tag,
                                     ferry_layout* const* layout) {
  return entry_for_array({FERRY_SEND, peer, tag}, layout, buffer);
}

FERRY_FORTRAN Entry ferry_f_p2p_recv(Descriptor buffer, int peer, const int* tag,
                                     ferry_layout* const* layout, ferry_message* got) {
  return entry_for_array({FERRY_RECV, peer, tag, got}, layout, buffer);
}

FERRY_FORTRAN Entry ferry_f_p2p_send_at(void* buffer, Descriptor count, const ferry_dtype& dtype,
                                        int peer, const int* tag, ferry_layout* const* layout) {
  return entry_for({FERRY_SEND, peer, tag}, layout, array_at(buffer, count, dtype));
}

FERRY_FORTRAN Entry ferry_f_p2p_recv_at(void* buffer, Descriptor count, const ferry_dtype& dtype,
                                        int peer, const int* tag, ferry_layout* const* layout,
                                        ferry_message* got) {
  return entry_for({FERRY_RECV, peer, tag, got}, layout, array_at(buffer, count, dtype));
}

FERRY_FORTRAN void ferry_f_batch_isend_irecv(const ferry_comm& comm, Descriptor ops,
                                             ferry_request* request, int* ierr) {
  Invocation{"ferry_batch_isend_irecv", comm, request, ierr}.run([&](PackedSections& packing) {
    Batch batch;
    const size_t n = elements_of(ops, "ops");
    for (size_t i = 0; i < n; ++i) {
      const auto& entry = *static_cast<const Entry*>(element_at(ops, i));
      batch.add(entry);
      packing.count_in_elements(entry.operation.got, entry.unit);
    }
    return batch.post(comm, request);
  });
}

// ---- Probes ----

FERRY_FORTRAN void ferry_f_probe(const ferry_comm& comm, const ferry_dtype& dtype, int peer,
                                 const int* tag, ferry_message* got, int* ierr) {
  conclude(ferry_probe(comm, dtype, peer, value_or(tag, 0), got), ierr);
}

FERRY_FORTRAN bool ferry_f_iprobe(const ferry_comm& comm, const ferry_dtype& dtype, int peer,
                                  const int* tag, ferry_message* got, int* ierr) {
  int found = 0;
  conclude(ferry_iprobe(comm, dtype, peer, value_or(tag, 0), got, &found), ierr);
  return found != 0;
}

}  // namespace ferry::fortran
