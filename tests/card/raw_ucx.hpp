// Tagged messages between two ranks through UCX alone, with UCX's own defaults.
#pragma once

#include <mpi.h>
#include <ucp/api/ucp.h>

#include <stdexcept>
#include <vector>

namespace card {

class RawUcx {
 public:
  explicit RawUcx(int peer) {
    ucp_params_t wanted{};
    wanted.field_mask = UCP_PARAM_FIELD_FEATURES;
    wanted.features = UCP_FEATURE_TAG;
    require(ucp_init(&wanted, nullptr, &context_));
    const ucp_worker_params_t plain{};
    require(ucp_worker_create(context_, &plain, &worker_));

    ucp_address_t* own = nullptr;
    size_t bytes = 0;
    require(ucp_worker_get_address(worker_, &own, &bytes));
    std::vector<char> theirs(size_t{1} << 16);
    MPI_Sendrecv(own, static_cast<int>(bytes), MPI_BYTE, peer, 0, theirs.data(),
                 static_cast<int>(theirs.size()), MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    ucp_worker_release_address(worker_, own);
    ucp_ep_params_t options{};
    options.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    options.address = reinterpret_cast<ucp_address_t*>(theirs.data());
    require(ucp_ep_create(worker_, &options, &endpoint_));
  }
  ~RawUcx() {
    MPI_Barrier(MPI_COMM_WORLD);
    ucp_worker_destroy(worker_);
    ucp_cleanup(context_);
  }
  RawUcx(const RawUcx&) = delete;
  RawUcx& operator=(const RawUcx&) = delete;

  void send(const void* data, size_t bytes) {
    await(ucp_tag_send_nbx(endpoint_, data, bytes, 0, &defaults_));
  }
  void receive(void* data, size_t bytes) {
    await(ucp_tag_recv_nbx(worker_, data, bytes, 0, 0, &defaults_));
  }

 private:
  static void require(ucs_status_t status) {
    if (status != UCS_OK) throw std::runtime_error(ucs_status_string(status));
  }

  void await(ucs_status_ptr_t request) {
    if (!UCS_PTR_IS_PTR(request)) return require(UCS_PTR_STATUS(request));
    while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
    require(ucp_request_check_status(request));
    ucp_request_free(request);
  }

  const ucp_request_param_t defaults_{};
  ucp_context_h context_ = nullptr;
  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
};

}  // namespace card
