// Collectives on bytes of unknown length.
#include "training/objects.hpp"

#include <ferry/objects.h>

#include <cstdlib>

#include "api/training/tensors.hpp"

using namespace ferry;
using namespace ferry::api;

namespace {

Tensor checked_object(const Ranks& ranks, const ferry_object& object, const std::string& name) {
  checked_bytes(object.bytes, 1, (name + ": bytes").c_str());
  check_buffer(object.data, object.bytes, (name + ": data").c_str());
  return locate_tensor(object.data, object.bytes, FERRY_BYTE, ranks.sees_cuda());
}

// Empty unless this rank is the root.
std::vector<Tensor> objects_of_root(const Ranks& ranks, int root, const ferry_object* objects,
                                    size_t n, const char* name) {
  check_rank(root, ranks.communicator().size(), "root");
  std::vector<Tensor> tensors;
  for (size_t i = 0; root == ranks.rank() && i < n; ++i) {
    required(objects, name);
    tensors.push_back(checked_object(ranks, objects[i], name + ('[' + std::to_string(i) + ']')));
  }
  return tensors;
}

// `receive` checks the other arguments and runs the collective.
template <typename Receive>
ferry_status object_call(const char* function, ferry_comm comm, ferry_object* out,
                         Receive receive) {
  return with_ranks(function, comm, [&](const Ranks& ranks) {
    training::Inbox received(ranks);
    receive(ranks, received);
    for (const Tensor& tensor : received.take()) *out++ = {tensor.data, tensor.count};
  });
}

}  // namespace

ferry_status ferry_broadcast_objects(ferry_comm comm, ferry_object* objects, size_t n, int root) {
  return object_call(__func__, comm, objects, [&](const Ranks& ranks, training::Inbox& received) {
    check_buffer(objects, checked_bytes(n, sizeof *objects, "n"), "objects");
    training::broadcast_objects(ranks, objects_of_root(ranks, root, objects, n, "objects"), n, root,
                                received);
  });
}

ferry_status ferry_scatter_objects(ferry_comm comm, const ferry_object* in_list, ferry_object* out,
                                   int root) {
  return object_call(__func__, comm, out, [&](const Ranks& ranks, training::Inbox& received) {
    required(out, "out");
    training::scatter_objects(ranks, objects_of_root(ranks, root, in_list, ranks.size(), "in_list"),
                              root, received);
  });
}

ferry_status ferry_gather_objects(ferry_comm comm, const ferry_object* in, ferry_object* out_list,
                                  int root) {
  return object_call(__func__, comm, out_list, [&](const Ranks& ranks, training::Inbox& received) {
    check_rank(root, ranks.communicator().size(), "root");
    if (root == ranks.rank()) required(out_list, "out_list");
    training::gather_objects(ranks, checked_object(ranks, required(in, "in"), "in"), root,
                             received);
  });
}

ferry_status ferry_all_gather_objects(ferry_comm comm, const ferry_object* in,
                                      ferry_object* out_list) {
  return object_call(__func__, comm, out_list, [&](const Ranks& ranks, training::Inbox& received) {
    required(out_list, "out_list");
    training::all_gather_objects(ranks, checked_object(ranks, required(in, "in"), "in"), received);
  });
}

void ferry_free_objects(ferry_object* objects, size_t n) {
  for (size_t i = 0; objects != nullptr && i < n; ++i)
    std::free(std::exchange(objects[i], {}).data);
}
