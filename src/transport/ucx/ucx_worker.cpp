#include "transport/ucx/ucx_worker.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/limits.hpp"

namespace ferry {

std::vector<Lane> lanes_of(ucp_ep_h endpoint) {
  char* text = nullptr;
  size_t bytes = 0;
  FILE* const stream = open_memstream(&text, &bytes);
  if (stream == nullptr) throw std::bad_alloc();
  ucp_ep_print_info(endpoint, stream);
  fclose(stream);
  const std::unique_ptr<char, decltype(&free)> owner(text, free);
  return parse_lanes({text, bytes});
}

UcxContext::UcxContext(const UcxConfig& config, size_t ranks, size_t ranks_on_node) {
  require_room_for("UCX", 16);
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_NAME |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_EPS | UCP_PARAM_FIELD_ESTIMATED_NUM_PPN;
  wanted.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  wanted.name = "ferry";
  wanted.estimated_num_eps = ranks;
  wanted.estimated_num_ppn = ranks_on_node;
  ucp_context_h context = nullptr;
  check_ucx(ucp_init(&wanted, config.get(), &context), "ucp_init");
  context_.reset(context);
}

UcxWorker::UcxWorker(const UcxContext& context) {
  require_room_for("UCX", 16);
  ucp_worker_params_t options{};
  options.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  options.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check_ucx(ucp_worker_create(context.get(), &options, &worker), "ucp_worker_create");
  worker_.reset(worker);
  check_ucx(ucp_worker_get_efd(worker, &event_descriptor_), "ucp_worker_get_efd");
}

std::string UcxWorker::address() const {
  ucp_worker_attr_t attributes{};
  attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
  check_ucx(ucp_worker_query(get(), &attributes), "ucp_worker_query");
  std::string address(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
  ucp_worker_release_address(get(), attributes.address);
  return address;
}

// A packed key begins with the map of the domains that it is for.
uint64_t UcxContext::domains_that_register(std::span<std::byte> sample) const {
  ucp_mem_map_params_t wanted{};
  wanted.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
  wanted.address = sample.data();
  wanted.length = sample.size();
  wanted.memory_type = UCS_MEMORY_TYPE_CUDA;
  ucp_mem_h memory = nullptr;
  if (ucp_mem_map(context_.get(), &wanted, &memory) != UCS_OK) return 0;
  void* key = nullptr;
  size_t bytes = 0;
  uint64_t domains = 0;
  if (ucp_rkey_pack(context_.get(), memory, &key, &bytes) == UCS_OK) {
    if (bytes >= sizeof domains) std::memcpy(&domains, key, sizeof domains);
    ucp_rkey_buffer_release(key);
  }
  ucp_mem_unmap(context_.get(), memory);
  return domains;
}

size_t UcxWorker::smallest_segment() const {
  ucp_worker_attr_t attributes{};
  attributes.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER;
  check_ucx(ucp_worker_query(get(), &attributes), "ucp_worker_query");
  return attributes.max_am_header;
}

bool UcxContext::has_cuda() const {
  ucp_context_attr_t attributes{};
  attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  check_ucx(ucp_context_query(context_.get(), &attributes), "ucp_context_query");
  return (attributes.memory_types & (uint64_t{1} << UCS_MEMORY_TYPE_CUDA)) != 0;
}

}  // namespace ferry
