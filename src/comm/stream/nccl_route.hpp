// With NCCL: its own collective where that keeps Ferry's arithmetic, and otherwise Ferry's plan, as
// NCCL's sends and receives around Ferry's kernels.
//
// NCCL checks nothing, so the hosts compare their calls meanwhile. The stream waits for the outcome
// only after NCCL's work, and a replay not at all.
#pragma once

#include "comm/stream/route.hpp"
#include "gpu/nccl_comm.hpp"

namespace ferry {

class NcclRoute final : public StreamRoute {
 public:
  // A communicator of one rank needs no NCCL, and takes this route without it.
  NcclRoute(Communicator& communicator, BorrowedStream& stream, bool takes_its_arithmetic)
      : communicator_(communicator), stream_(stream), takes_its_arithmetic_(takes_its_arithmetic) {}
  // Collective. As for nccl::Communicator.
  void join(const nccl::UniqueId& id, std::function<void()> keep_waiting);

  ferry_path path() const override { return nccl_ ? FERRY_PATH_NCCL : FERRY_PATH_SELF; }
  bool is_served_at_once() const override { return true; }
  void prepare(StreamCall& call, Workspace& workspace) override;
  void queue(StreamCall& call, Workspace& workspace) override;
  void serve(StreamCall& call, Workspace& workspace) override;

  void check_health() const override;
  void abort() override;
  void close() override;
  void forget() override;

 private:
  // What a message's receiver is told about it.
  struct Label {
    uint64_t count;
    int32_t tag;
    ferry_dtype dtype;
  };

  bool queue_as_nccls_own(const CollectiveArguments& arguments, Workspace& workspace);
  void queue_plan(const CollectiveArguments& arguments, Workspace& workspace);
  void queue_round(std::span<const Step> round, const Operands& operands);
  // `visit` calls transfer(whether it sends, data, bytes, peer) for each.
  template <typename Visit>
  void queue_group(Visit visit);
  void compare_messages(const StreamCall& call);

  Communicator& communicator_;
  BorrowedStream& stream_;
  bool takes_its_arithmetic_;
  std::optional<nccl::Communicator> nccl_;
  Plan plan_;
  // The server's.
  std::vector<Label> labels_;
  std::vector<ferry_p2p> label_messages_;
};

}  // namespace ferry
